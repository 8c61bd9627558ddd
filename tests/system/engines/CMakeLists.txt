# The tests against real servers are not here: scripts/engine-test runs them.
add_test(NAME engines COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/stand_in_test.py)
set_tests_properties(engines PROPERTIES ENVIRONMENT TABLECUE_PROGRAM=${PROJECT_BINARY_DIR}/tablecue)
