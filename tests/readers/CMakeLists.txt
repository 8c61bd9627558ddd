tablecue_test(readers
  SOURCES delta_test.cpp files_test.cpp follower.cpp iceberg_test.cpp parsers_test.cpp
  LIBRARIES tablecue_readers ZLIB::ZLIB ${SNAPPY_LIBRARY} ${ZSTD_LIBRARY})
