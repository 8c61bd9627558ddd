tablecue_library(faulty_disk SOURCES faulty_disk.cpp PRIVATE RocksDB::rocksdb)

add_executable(tablecue-faulty faulty_main.cpp)
target_link_libraries(tablecue-faulty PRIVATE tablecue_daemon tablecue_faulty_disk)

tablecue_test(disk
  SOURCES damage_test.cpp directory_test.cpp fault_test.cpp formats_test.cpp helpers.cpp
  LIBRARIES tablecue_faulty_disk tablecue_maintenance
  PROGRAMS tablecue tablecue-faulty)
