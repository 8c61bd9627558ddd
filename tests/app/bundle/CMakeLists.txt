tablecue_test(bundle SOURCES import_test.cpp LIBRARIES tablecue_bundle PROGRAMS tablecue)
