# These drive the built daemon, through the harness in tests/system/engines.
foreach(name pipeline regions daemon dimensions)
  add_test(NAME partitions_${name} COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py)
  set_tests_properties(partitions_${name} PROPERTIES
    ENVIRONMENT "TABLECUE_PROGRAM=${PROJECT_BINARY_DIR}/tablecue;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/system/engines")
endforeach()
