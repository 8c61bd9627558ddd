tablecue_library(wire SOURCES json.cpp PUBLIC tablecue_rules Boost::json)
