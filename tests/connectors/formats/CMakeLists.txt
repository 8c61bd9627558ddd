tablecue_test(formats
  SOURCES delta_state_test.cpp delta_test.cpp files_test.cpp follower.cpp iceberg_test.cpp parquet_test.cpp parsers_test.cpp
    replies_test.cpp
  LIBRARIES tablecue_client tablecue_formats ZLIB::ZLIB ${SNAPPY_LIBRARY} ${ZSTD_LIBRARY})
