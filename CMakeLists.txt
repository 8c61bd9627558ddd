cmake_minimum_required(VERSION 3.25)
project(tablecue VERSION 0.1.0 LANGUAGES C CXX)

include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

enable_testing()
foreach(folder rules wire storage feeds net readers launch actors alerts replay http web api
    app/config app/bundle app/client app packaging bench)
  add_subdirectory(${folder})
endforeach()
foreach(suite support world rules storage feeds readers launch http config simulation fuzz
    end_to_end access table_logs crash disk load bench engines alerts bundle operate command_line partitions)
  add_subdirectory(tests/${suite})
endforeach()
