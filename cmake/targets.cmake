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

set(common_headers <algorithm> <array> <atomic> <chrono> <condition_variable> <deque> <filesystem> <fstream> <functional>
  <map> <memory> <mutex> <optional> <random> <set> <span> <stop_token> <string> <thread> <unordered_map> <variant>
  <vector> <boost/json.hpp> <fmt/format.h> <spdlog/spdlog.h>)
set(common_libraries Boost::json spdlog::spdlog)
tablecue_precompile(tablecue_common_headers HEADERS ${common_headers} LIBRARIES ${common_libraries})

# Makes the library tablecue_NAME, of all the sources in FOLDERS (the subfolder NAME by default), or of the SOURCES of
# the calling folder. Its headers are reached through links that only the targets which depend on it can see, so an
# include that crosses the architecture fails to compile. OPTIMISE sets another level: 1 builds faster, for code that
# mostly waits, and s takes less memory, for code off every hot path. A STANDARD_ONLY one gets no common library.
function(tablecue_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg STANDARD_ONLY OPTIMISE "FOLDERS;SOURCES;PUBLIC;PRIVATE")
  if(arg_SOURCES)
    set(arg_FOLDERS .)
  elseif(NOT arg_FOLDERS)
    set(arg_FOLDERS ${name})
  endif()
  set(sources ${arg_SOURCES})
  set(include_root ${PROJECT_BINARY_DIR}/include/${name})
  foreach(folder IN LISTS arg_FOLDERS)
    get_filename_component(path ${CMAKE_CURRENT_SOURCE_DIR}/${folder} ABSOLUTE)
    file(RELATIVE_PATH link ${PROJECT_SOURCE_DIR} ${path})
    cmake_path(GET link PARENT_PATH parent)
    file(MAKE_DIRECTORY ${include_root}/${parent})
    file(CREATE_LINK ${path} ${include_root}/${link} SYMBOLIC)
    if(NOT arg_SOURCES)
      file(GLOB_RECURSE found CONFIGURE_DEPENDS ${path}/*.cpp)
      list(APPEND sources ${found})
    endif()
  endforeach()

  add_library(tablecue_${name} STATIC ${sources})
  target_include_directories(tablecue_${name} PUBLIC ${include_root})
  target_link_libraries(tablecue_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  if(NOT arg_STANDARD_ONLY)
    tablecue_use_precompiled(tablecue_${name})
  endif()
  if(arg_OPTIMISE)
    # With that macro, the precompiled headers would not fit.
    target_compile_options(tablecue_${name} PRIVATE "$<$<CONFIG:Release>:-O${arg_OPTIMISE};-U__OPTIMIZE_SIZE__>")
  endif()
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
