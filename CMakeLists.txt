cmake_minimum_required(VERSION 3.25)
project(tablecue VERSION 0.1.0 LANGUAGES C CXX)

include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

enable_testing()
foreach(folder rules wire storage feeds net readers launch actors http api app/config app/client app
    tests/support tests/rules tests/storage tests/feeds tests/readers tests/table_logs tests/launch tests/http tests/access tests/config
    tests/world tests/simulation tests/end_to_end tests/crash tests/disk tests/fuzz bench tests/bench)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()
