tablecue_library(world SOURCES machine.cpp memory_journal.cpp world.cpp PUBLIC tablecue_actors)
