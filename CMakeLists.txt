cmake_minimum_required(VERSION 3.25)
project(tablecue VERSION 0.1.0 LANGUAGES C CXX)

include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

enable_testing()
# Each of the first seven may use only those before it.
foreach(folder base rules connectors storage actors http app packaging bench tests)
  add_subdirectory(${folder})
endforeach()
