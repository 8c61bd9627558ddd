# Apart, so that the fuzzer builds without the database.
tablecue_library(records SOURCES records.cpp PUBLIC tablecue_rules)

tablecue_library(storage
  SOURCES archives.cpp backup.cpp copy.cpp data_directory.cpp database.cpp files.cpp group_journal.cpp high_water.cpp
    history.cpp keys.cpp log_salvage.cpp record_kinds.cpp recovery.cpp repair.cpp retention.cpp rocks.cpp
    receipts.cpp scan.cpp table_salvage.cpp
  PUBLIC tablecue_rules Threads::Threads
  PRIVATE tablecue_records Boost::headers RocksDB::rocksdb OpenSSL::Crypto ZLIB::ZLIB)
