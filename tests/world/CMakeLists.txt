tablecue_library(world OPTIMISE 1 SOURCES machine.cpp world.cpp PUBLIC tablecue_simulate)
