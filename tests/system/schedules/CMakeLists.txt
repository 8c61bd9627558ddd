# These drive the built program, through the harnesses in tests/system/engines and tests/system/partitions.
set(harnesses ${PROJECT_SOURCE_DIR}/tests/system/engines:${PROJECT_SOURCE_DIR}/tests/system/partitions)
foreach(name examples daemon cron)
  add_test(NAME schedules_${name} COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py)
  set_tests_properties(schedules_${name} PROPERTIES
    ENVIRONMENT "TABLECUE_PROGRAM=${PROJECT_BINARY_DIR}/tablecue;PYTHONPATH=${harnesses}")
endforeach()
