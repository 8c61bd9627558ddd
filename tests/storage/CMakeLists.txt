tablecue_test(storage
  SOURCES format_test.cpp history_test.cpp journal_test.cpp rows_test.cpp unsynced_test.cpp
  LIBRARIES tablecue_faulty_disk tablecue_maintenance tablecue_replica ${ZSTD_LIBRARY})
