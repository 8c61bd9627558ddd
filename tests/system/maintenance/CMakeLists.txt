# These drive the built program, through the harness in tests/system/engines.
foreach(name offline reload restore)
  add_test(NAME maintenance_${name} COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py)
  set_tests_properties(maintenance_${name} PROPERTIES
    ENVIRONMENT "TABLECUE_PROGRAM=${PROJECT_BINARY_DIR}/tablecue;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/system/engines")
endforeach()
