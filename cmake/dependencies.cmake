# scripts/install-packages names the Debian package of each.
find_package(Threads REQUIRED)
find_package(Boost 1.81 REQUIRED COMPONENTS json url unit_test_framework)
find_package(CLI11 REQUIRED)
find_package(CURL REQUIRED)
find_package(fmt REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(PostgreSQL REQUIRED)
find_package(prometheus-cpp REQUIRED)
find_package(pugixml REQUIRED)
find_package(RocksDB REQUIRED)  # Linked statically, which spares memory and a look-up for each thread-local access.
find_package(simdjson REQUIRED)
find_package(spdlog REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(ZLIB REQUIRED)

# These ship no CMake package.
find_path(PROTOZERO_HEADERS protozero/pbf_reader.hpp REQUIRED)
find_library(AVRO_LIBRARY avro REQUIRED)
find_library(BZIP2_LIBRARY bz2 REQUIRED)
find_library(CAF_CORE_LIBRARY caf_core REQUIRED)
find_library(CCTZ_LIBRARY cctz REQUIRED)
if(NOT TABLECUE_SANITIZE)  # A sanitizer has an allocator of its own.
  find_library(JEMALLOC_LIBRARY jemalloc REQUIRED)
endif()
find_library(LZ4_LIBRARY lz4 REQUIRED)
find_library(PG_QUERY_LIBRARY pg_query REQUIRED)
find_library(SNAPPY_LIBRARY snappy REQUIRED)
# Static, since only its compact protocol is used, and the shared library holds its servers and sockets too.
find_library(THRIFT_LIBRARY NAMES libthrift.a thrift REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)
