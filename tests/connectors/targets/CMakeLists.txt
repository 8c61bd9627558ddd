# seams/tablecue and seams/tablecue-shim are the two programs with their crash points. Only the files that have such
# points are compiled again: as objects, they take the place of the libraries' own.
set(targets ${PROJECT_SOURCE_DIR}/connectors/targets)
get_target_property(sources tablecue_commands SOURCES)
list(TRANSFORM sources PREPEND ${targets}/)
add_library(seams_commands OBJECT ${sources})
target_link_libraries(seams_commands PRIVATE tablecue_commands)
target_compile_definitions(seams_commands PRIVATE TABLECUE_SEAMS)
tablecue_use_precompiled(seams_commands)

add_executable(seams_shim ${targets}/shim/main.cpp)
target_link_libraries(seams_shim PRIVATE tablecue_shim)
target_compile_definitions(seams_shim PRIVATE TABLECUE_SEAMS)

add_executable(seams_daemon $<TARGET_OBJECTS:tablecue>)
target_link_libraries(seams_daemon PRIVATE seams_commands tablecue_cli)
add_dependencies(seams_daemon seams_shim)
set_target_properties(seams_daemon PROPERTIES OUTPUT_NAME tablecue RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/seams)
set_target_properties(seams_shim PROPERTIES
  OUTPUT_NAME tablecue-shim RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/seams)

tablecue_test(targets
  SOURCES command_test.cpp engines_test.cpp fixture.cpp http_test.cpp missing_files_test.cpp permits_test.cpp
    recovery_test.cpp ${targets}/shim/command_process.cpp
  LIBRARIES seams_commands tablecue_targets tablecue_client
  PROGRAMS tablecue-shim seams_shim)
