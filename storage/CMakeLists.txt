tablecue_library(records PUBLIC tablecue_rules)
tablecue_library(queries PUBLIC tablecue_records PRIVATE spdlog::spdlog)
tablecue_library(store PUBLIC tablecue_records Threads::Threads PRIVATE RocksDB::rocksdb OpenSSL::Crypto ZLIB::ZLIB)
tablecue_library(log PUBLIC tablecue_store)
tablecue_library(maintenance PUBLIC tablecue_store PRIVATE Boost::headers RocksDB::rocksdb)

add_library(tablecue_storage INTERFACE)
target_link_libraries(tablecue_storage INTERFACE tablecue_log tablecue_maintenance tablecue_queries)
