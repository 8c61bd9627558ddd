tablecue_test(partitions SOURCES calendar_test.cpp LIBRARIES tablecue_config)
