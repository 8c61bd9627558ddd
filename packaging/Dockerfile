# From the repository's root: docker build -f packaging/Dockerfile -t tablecue .
# Untried: no container engine has built it. scripts/package-test checks the package that it installs.
ARG BASE=debian:12-slim

FROM ${BASE} AS build
COPY . /source
WORKDIR /source
RUN scripts/build && cpack --config build/CPackConfig.cmake -B build/package

FROM ${BASE}
COPY --from=build /source/build/package/*.deb /tmp/
# A fixed id, so that a volume outlives the image.
RUN groupadd --gid 8470 tablecue && useradd --uid 8470 --gid 8470 --home-dir /var/lib/tablecue tablecue \
 && apt-get update && apt-get install --yes --no-install-recommends /tmp/tablecue_*.deb \
 && rm -rf /tmp/*.deb /var/lib/apt/lists/*
USER 8470:8470
WORKDIR /var/lib/tablecue
VOLUME /var/lib/tablecue
EXPOSE 8470
# Mount your own file there. The package's listens on loopback only.
ENTRYPOINT ["tablecue"]
CMD ["serve", "--config", "/etc/tablecue/tablecue.yaml", "--drain-seconds", "8"]
