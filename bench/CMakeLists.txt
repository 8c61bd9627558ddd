add_library(tablecue-slow-sync MODULE slow_sync.cpp)
set_target_properties(tablecue-slow-sync PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
