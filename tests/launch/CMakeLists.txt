tablecue_test(launch
  SOURCES command_test.cpp fixture.cpp http_test.cpp recovery_test.cpp
  LIBRARIES tablecue_launch tablecue_net
  PROGRAMS tablecue-shim)
