tablecue_library(story SOURCES story.cpp PRIVATE tablecue_api tablecue_config tablecue_world Boost::json)
tablecue_test(rules SOURCES calendar_test.cpp scenario_test.cpp steps_test.cpp values_test.cpp
  LIBRARIES tablecue_config tablecue_story tablecue_world spdlog::spdlog)
