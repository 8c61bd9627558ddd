tablecue_library(storage
  SOURCES archives.cpp backup.cpp copy.cpp data_directory.cpp database.cpp files.cpp group_journal.cpp high_water.cpp history.cpp keys.cpp
    records.cpp recovery.cpp retention.cpp rocks.cpp scan.cpp
  PUBLIC tablecue_rules Threads::Threads
  PRIVATE RocksDB::rocksdb-shared OpenSSL::Crypto ZLIB::ZLIB)
