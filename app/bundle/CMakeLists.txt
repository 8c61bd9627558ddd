tablecue_library(bundle SOURCES import.cpp PUBLIC tablecue_config)
