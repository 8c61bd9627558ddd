# These drive the built program, through the harness in tests/system/operate.
foreach(name audit files isolation labels problems)
  add_test(NAME teams_${name} COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py)
  set_tests_properties(teams_${name} PROPERTIES
    ENVIRONMENT "TABLECUE=${PROJECT_BINARY_DIR}/tablecue;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/system/operate")
endforeach()
