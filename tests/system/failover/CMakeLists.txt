# These drive the built program on Debian's PostgreSQL. scripts/failover-test runs campaign.py.
foreach(name audit commands container directories locks outage setup takeover)
  add_test(NAME failover_${name} COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py)
  set_tests_properties(failover_${name} PROPERTIES SKIP_RETURN_CODE 77
    ENVIRONMENT "TABLECUE_PROGRAM=${PROJECT_BINARY_DIR}/tablecue;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/system/engines")
endforeach()
