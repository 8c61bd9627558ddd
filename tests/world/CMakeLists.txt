tablecue_library(world SOURCES machine.cpp world.cpp PUBLIC tablecue_simulate tablecue_maintenance)
