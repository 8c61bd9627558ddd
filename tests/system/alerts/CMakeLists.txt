tablecue_test(alerts
  SOURCES keys_test.cpp mail_server.cpp sending_test.cpp ../access/certificates.cpp ../end_to_end/fixture.cpp
  LIBRARIES tablecue_config tablecue_maintenance OpenSSL::SSL
  PROGRAMS tablecue)

# These drive the built daemon, through the harness in tests/system/engines.
foreach(name formats gathering network)
  add_test(NAME alerts_${name} COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py)
  set_tests_properties(alerts_${name} PROPERTIES
    ENVIRONMENT "TABLECUE_PROGRAM=${PROJECT_BINARY_DIR}/tablecue;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/system/engines")
endforeach()
