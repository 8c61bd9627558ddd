tablecue_library(test_load SOURCES crowd.cpp measure.cpp PUBLIC tablecue_shim_protocol tablecue_test_support)

tablecue_test(load
  SOURCES herd_test.cpp overload_test.cpp retention_test.cpp
  LIBRARIES tablecue_maintenance tablecue_test_load
  PROGRAMS tablecue tablecue-slow-sync)
