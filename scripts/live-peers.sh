# shellcheck shell=bash
# Sourced by the scripts that need MinIO or a table library: their conda environments and their network namespace.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
peers=$(realpath -m "${TABLECUE_LIVE_PEERS:-$root/build/live-peers}")

# Each library gets an environment of its own, since their builds may want different versions of Python.
declare -A peer_packages=(
  [minio]='minio-server minio-client'
  [delta]='deltalake>=1.4 pyarrow'
  [iceberg]='pyiceberg>=0.11 pyarrow sqlalchemy'
)

skip() {
  echo "${0##*/}: skipped: $1" >&2
  exit 77
}

install_peer() {
  local folder=$peers/$1 packages
  [[ -e $folder/.complete ]] && return
  read -ra packages <<<"${peer_packages[$1]}"
  if ! command -v micromamba >/dev/null; then
    echo "${0##*/}: micromamba is a prerequisite, to install ${packages[*]} into $folder" >&2
    exit 1
  fi
  micromamba create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "${packages[@]}"
  touch "$folder/.complete"
}

# usage: prepare PROGRAM PEER...
# Sets $program. An empty PROGRAM stands for build/tablecue, which is then built.
prepare() {
  local peer
  program=$(realpath -m "${1:-$root/build/tablecue}")
  if [[ -n $1 && ! -x $program ]]; then
    echo "${0##*/}: $program is not a program" >&2
    exit 1
  fi
  "$root/scripts/install-packages" namespace
  PATH=$PATH:/usr/sbin:/sbin
  unshare --map-root-user --net ip link set lo up || skip "it needs the right to make a network namespace"
  for peer in "${@:2}"; do install_peer "$peer"; done
  [[ -n $1 ]] || "$root/scripts/build" tablecue
}

# usage: run_isolated PEER SCRIPT ARGUMENT...
# Runs a Python script with only loopback, and with an empty environment, so that no proxy or credential of the caller
# reaches a peer.
run_isolated() {
  unshare --map-root-user --net sh -c 'ip link set lo up && exec "$@"' sh \
    env -i PATH="$peers/minio/bin:/usr/bin:/bin" PYTHONPATH="$root/tests/system/live" AWS_EC2_METADATA_DISABLED=true \
    "$peers/$1/bin/python" -B "${@:2}"
}
