tablecue_test(http SOURCES harness.cpp server_test.cpp LIBRARIES tablecue_server ZLIB::ZLIB)
