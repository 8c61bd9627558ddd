include(records/layouts.cmake)
# Apart from the database, so that the actors cannot reach past the journal.
tablecue_library(records FOLDERS records queries PUBLIC tablecue_documents)
target_include_directories(tablecue_records PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

tablecue_library(store FOLDERS log store
  PUBLIC tablecue_records Threads::Threads
  PRIVATE OpenSSL::Crypto RocksDB::rocksdb ZLIB::ZLIB)
tablecue_library(replica OPTIMISE 1 PUBLIC tablecue_records PRIVATE ${ZSTD_LIBRARY})
tablecue_library(postgres OPTIMISE 1 PUBLIC tablecue_replica PRIVATE PostgreSQL::PostgreSQL)
tablecue_library(maintenance OPTIMISE s FOLDERS maintenance migration PUBLIC tablecue_store PRIVATE RocksDB::rocksdb)
