tablecue_library(bundle SOURCES bundle.cpp import.cpp item.cpp PUBLIC tablecue_config PRIVATE yaml-cpp)
