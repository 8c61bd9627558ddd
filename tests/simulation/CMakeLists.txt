tablecue_library(simulation
  SOURCES configs.cpp model.cpp player.cpp sender.cpp simulation.cpp
    pipeline.cpp pipeline_checks.cpp pipeline_model.cpp pipeline_simulation.cpp
    rollup.cpp rollup_model.cpp rollup_simulation.cpp
    timetable_model.cpp timetable_simulation.cpp
  PUBLIC tablecue_world spdlog::spdlog
  PRIVATE tablecue_config)
tablecue_library(cluster_simulation OPTIMISE 1
  SOURCES cluster_audit.cpp cluster_node.cpp cluster_simulation.cpp simulated_log.cpp
  PUBLIC tablecue_simulation
  PRIVATE tablecue_config tablecue_replica Boost::json)

add_library(tablecue_simulation_main OBJECT main.cpp)
target_link_libraries(tablecue_simulation_main PUBLIC tablecue_cluster_simulation)
add_executable(tablecue-simulation)
target_link_libraries(tablecue-simulation PRIVATE tablecue_simulation_main ${JEMALLOC_LIBRARY})

if(TABLECUE_SANITIZE)
  add_test(NAME simulation COMMAND tablecue-simulation 180)
else()
  add_test(NAME simulation COMMAND tablecue-simulation 2400)
endif()
tablecue_test(replay SOURCES replay_test.cpp LIBRARIES tablecue_cluster_simulation)
