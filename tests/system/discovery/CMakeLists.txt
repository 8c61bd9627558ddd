# These drive the built program, through the harnesses of three other suites.
set(system ${PROJECT_SOURCE_DIR}/tests/system)
set(harnesses ${system}/engines:${system}/partitions:${system}/schedules)
foreach(name unity patterns probes)
  add_test(NAME discovery_${name} COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py)
  set_tests_properties(discovery_${name} PROPERTIES
    ENVIRONMENT "TABLECUE_PROGRAM=${PROJECT_BINARY_DIR}/tablecue;PYTHONPATH=${harnesses}")
endforeach()
