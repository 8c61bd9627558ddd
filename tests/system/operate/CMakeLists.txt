tablecue_test(operate
  SOURCES overview_test.cpp
  LIBRARIES tablecue_api
  PROGRAMS tablecue)
