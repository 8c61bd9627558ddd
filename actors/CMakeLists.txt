tablecue_library(actors
  SOURCES dispatcher_actor.cpp log_follower.cpp scheduler.cpp table_actor.cpp trigger_actor.cpp caf_runtime.cpp
  PUBLIC tablecue_rules tablecue_storage tablecue_launch
  PRIVATE tablecue_wire spdlog::spdlog ${CAF_CORE_LIBRARY})
