tablecue_library(test_crash SOURCES audit.cpp campaign.cpp receivers.cpp senders.cpp PUBLIC tablecue_test_support)

tablecue_test(crash
  SOURCES audit_test.cpp kill_test.cpp
  LIBRARIES tablecue_test_crash
  PROGRAMS tablecue seams_daemon)
