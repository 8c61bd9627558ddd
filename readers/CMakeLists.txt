tablecue_library(readers
  SOURCES avro.cpp compression.cpp cursor.cpp delta.cpp delta_commit.cpp delta_log.cpp files.cpp iceberg.cpp
    iceberg_manifest.cpp iceberg_metadata.cpp json.cpp local_store.cpp read.cpp rest_catalog.cpp s3_store.cpp store.cpp
    version_hint.cpp
  PUBLIC tablecue_rules
  PRIVATE tablecue_feeds tablecue_net OpenSSL::Crypto pugixml::pugixml simdjson::simdjson ZLIB::ZLIB
    ${AVRO_LIBRARY} ${SNAPPY_LIBRARY} ${ZSTD_LIBRARY})
