# Makes the calling folder the library tablecue_NAME. Its headers are reached through a link that only the targets
# which depend on it can see, so an include that crosses the architecture fails to compile.
function(tablecue_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PUBLIC;PRIVATE")
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  set(include_root ${PROJECT_BINARY_DIR}/include/${name})
  cmake_path(GET folder PARENT_PATH parent)
  file(MAKE_DIRECTORY ${include_root}/${parent})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${include_root}/${folder} SYMBOLIC)

  add_library(tablecue_${name} STATIC ${arg_SOURCES})
  target_include_directories(tablecue_${name} PUBLIC ${include_root})
  target_link_libraries(tablecue_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

# Makes the Boost.Test program tests/NAME_tests. PROGRAMS are built first; the suite finds them in TABLECUE_BUILD_DIR.
function(tablecue_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;PROGRAMS")
  add_executable(${name}_tests ${arg_SOURCES})
  set_target_properties(${name}_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_link_libraries(${name}_tests PRIVATE tablecue_test_main tablecue_test_support ${arg_LIBRARIES})
  if(arg_PROGRAMS)
    add_dependencies(${name}_tests ${arg_PROGRAMS})
  endif()
  add_test(NAME ${name} COMMAND ${name}_tests)
endfunction()
