add_library(tablecue-kill-at MODULE kill_at.cpp)
set_target_properties(tablecue-kill-at PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# upgrade_test.py needs the released program, so scripts/upgrade-test runs it.
add_test(NAME migration COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/fixture_test.py)
set_tests_properties(migration PROPERTIES ENVIRONMENT
  "TABLECUE_PROGRAM=${PROJECT_BINARY_DIR}/tablecue;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/system/engines")
