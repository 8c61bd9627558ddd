tablecue_test(config SOURCES load_test.cpp references_test.cpp LIBRARIES tablecue_config)
