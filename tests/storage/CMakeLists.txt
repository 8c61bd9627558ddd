tablecue_test(storage SOURCES format_test.cpp history_test.cpp journal_test.cpp LIBRARIES tablecue_maintenance)
