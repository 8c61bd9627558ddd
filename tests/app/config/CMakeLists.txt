tablecue_test(config
  SOURCES definitions_test.cpp keys_test.cpp limits_test.cpp load_test.cpp parsed_files_test.cpp partitions_test.cpp
    references_test.cpp schedules_test.cpp sources_test.cpp
  LIBRARIES tablecue_config)
