tablecue_library(replay SOURCES history.cpp memory_journal.cpp replay.cpp PUBLIC tablecue_actors)
