# The tests against real engines are not here: scripts/engine-test runs them.
add_test(NAME engines COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/stand_in_test.py)
add_test(NAME outbound COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/outbound_test.py)
set_tests_properties(engines outbound PROPERTIES ENVIRONMENT TABLECUE_PROGRAM=${PROJECT_BINARY_DIR}/tablecue)
