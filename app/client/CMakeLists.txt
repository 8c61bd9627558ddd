tablecue_library(client SOURCES client.cpp PRIVATE tablecue_net tablecue_rules Boost::json)
