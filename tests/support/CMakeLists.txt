tablecue_library(test_support
  SOURCES captures.cpp stand_in_catalog.cpp stand_in_store.cpp daemon.cpp http_target.cpp process.cpp support.cpp
  PUBLIC tablecue_rules Boost::json Threads::Threads
  PRIVATE tablecue_client)
target_compile_definitions(tablecue_test_support PRIVATE
  TABLECUE_SOURCE_DIR="${PROJECT_SOURCE_DIR}" TABLECUE_BUILD_DIR="${PROJECT_BINARY_DIR}")

add_library(tablecue_test_main OBJECT main.cpp)
target_link_libraries(tablecue_test_main PUBLIC Boost::unit_test_framework)
