tablecue_library(simulation OPTIMISE 1
  SOURCES configs.cpp model.cpp player.cpp sender.cpp simulation.cpp
    pipeline.cpp pipeline_checks.cpp pipeline_model.cpp pipeline_simulation.cpp
    rollup.cpp rollup_model.cpp rollup_simulation.cpp
    timetable_model.cpp timetable_simulation.cpp
  PUBLIC tablecue_world spdlog::spdlog
  PRIVATE tablecue_config)

add_library(tablecue_simulation_main OBJECT main.cpp)
target_link_libraries(tablecue_simulation_main PUBLIC tablecue_simulation)
add_executable(tablecue-simulation)
target_link_libraries(tablecue-simulation PRIVATE tablecue_simulation_main)

if(TABLECUE_SANITIZE)
  add_test(NAME simulation COMMAND tablecue-simulation 100)
else()
  add_test(NAME simulation COMMAND tablecue-simulation 2000)
endif()
tablecue_test(replay SOURCES replay_test.cpp LIBRARIES tablecue_simulation)
