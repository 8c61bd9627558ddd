tablecue_test(targets
  SOURCES command_test.cpp fixture.cpp http_test.cpp recovery_test.cpp
  LIBRARIES tablecue_targets tablecue_client
  PROGRAMS tablecue-shim)
