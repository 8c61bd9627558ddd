tablecue_test(bench
  SOURCES audit_test.cpp harness_test.cpp
  LIBRARIES tablecue_bench
  PROGRAMS tablecue-bench)
