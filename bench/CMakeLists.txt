add_library(tablecue-slow-sync MODULE slow_sync.cpp)
set_target_properties(tablecue-slow-sync PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

tablecue_library(bench OPTIMISE 1
  SOURCES audit.cpp child.cpp commits.cpp compare.cpp comparison_report.cpp configured_daemon.cpp daemon_api.cpp
    load.cpp measures.cpp peers.cpp plot.cpp poller.cpp receiver.cpp rows_growth.cpp rows_mixed.cpp rows_partitions.cpp
    rows_peers.cpp rows_polling.cpp rows_released.cpp rows_schedules.cpp rows_size.cpp rows_speed.cpp run.cpp session.cpp
    sockets.cpp system.cpp usage.cpp workload.cpp
  PUBLIC tablecue_rules
  PRIVATE tablecue_client Boost::json)

add_executable(tablecue-bench-job job.cpp)

add_executable(tablecue-bench-bare bare.cpp)
target_link_libraries(tablecue-bench-bare PRIVATE Boost::headers RocksDB::rocksdb Threads::Threads)

add_executable(tablecue-bench main.cpp)
target_link_libraries(tablecue-bench PRIVATE tablecue_bench CLI11::CLI11)
add_dependencies(tablecue-bench tablecue tablecue-bench-bare tablecue-bench-job tablecue-slow-sync)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/peers ${PROJECT_BINARY_DIR}/bench-peers SYMBOLIC)
