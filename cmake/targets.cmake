# Makes NAME, whose precompiled HEADERS serve the targets of this folder and of those below it.
function(tablecue_precompile name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "HEADERS;LIBRARIES")
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "")
  add_library(${name} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  target_precompile_headers(${name} PRIVATE ${arg_HEADERS})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES})
  set(precompiled ${name} PARENT_SCOPE)
  set(precompiled_libraries ${arg_LIBRARIES} PARENT_SCOPE)
endfunction()

function(tablecue_use_precompiled target)
  target_precompile_headers(${target} REUSE_FROM ${precompiled})
  target_link_libraries(${target} PRIVATE ${precompiled_libraries})
endfunction()

set(standard_headers <algorithm> <array> <atomic> <chrono> <condition_variable> <deque> <filesystem> <functional> <map>
  <memory> <mutex> <optional> <set> <span> <stop_token> <string> <thread> <unordered_map> <variant> <vector>
  <fmt/format.h>)
tablecue_precompile(tablecue_standard_headers HEADERS ${standard_headers} LIBRARIES fmt::fmt)

# Makes the library tablecue_NAME of a folder: the subfolder NAME unless FOLDER says otherwise, and all its sources
# unless SOURCES names some. Its headers are reached through a link that only the targets which depend on it can see,
# so an include that crosses the architecture fails to compile.
function(tablecue_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "FOLDER" "SOURCES;PUBLIC;PRIVATE")
  if(NOT arg_FOLDER AND NOT arg_SOURCES)
    set(arg_FOLDER ${name})
  endif()
  get_filename_component(path "${CMAKE_CURRENT_SOURCE_DIR}/${arg_FOLDER}" ABSOLUTE)
  if(NOT arg_SOURCES)
    file(GLOB arg_SOURCES CONFIGURE_DEPENDS ${path}/*.cpp)
  endif()
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${path})
  set(include_root ${PROJECT_BINARY_DIR}/include/${name})
  cmake_path(GET folder PARENT_PATH parent)
  file(MAKE_DIRECTORY ${include_root}/${parent})
  file(CREATE_LINK ${path} ${include_root}/${folder} SYMBOLIC)

  if(NOT arg_SOURCES)
    add_library(tablecue_${name} INTERFACE)
    target_include_directories(tablecue_${name} INTERFACE ${include_root})
    target_link_libraries(tablecue_${name} INTERFACE ${arg_PUBLIC})
    return()
  endif()
  add_library(tablecue_${name} STATIC ${arg_SOURCES})
  target_include_directories(tablecue_${name} PUBLIC ${include_root})
  target_link_libraries(tablecue_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  tablecue_use_precompiled(tablecue_${name})
endfunction()

# Makes the Boost.Test program tests/NAME_tests. PROGRAMS are built first; the suite finds them in TABLECUE_BUILD_DIR.
function(tablecue_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;PROGRAMS")
  add_executable(${name}_tests ${arg_SOURCES})
  set_target_properties(${name}_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_link_libraries(${name}_tests PRIVATE tablecue_test_main tablecue_test_support ${arg_LIBRARIES})
  tablecue_use_precompiled(${name}_tests)
  if(arg_PROGRAMS)
    add_dependencies(${name}_tests ${arg_PROGRAMS})
  endif()
  add_test(NAME ${name} COMMAND ${name}_tests)
endfunction()
