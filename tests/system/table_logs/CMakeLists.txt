tablecue_test(table_logs
  SOURCES captures_test.cpp daemon_test.cpp lake.cpp many_tables_test.cpp
    old_tables_test.cpp run_files_test.cpp rules_test.cpp
  LIBRARIES tablecue_daemon
  PROGRAMS tablecue)
