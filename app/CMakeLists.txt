tablecue_library(app
  SOURCES daemon.cpp janitor.cpp poller.cpp portable_config.cpp probes.cpp process.cpp security.cpp simulate.cpp
  PUBLIC tablecue_api tablecue_bundle tablecue_client tablecue_config
  PRIVATE tablecue_alerts tablecue_readers tablecue_replay tablecue_wire spdlog::spdlog)

add_executable(tablecue main.cpp cli/command.cpp cli/commands.cpp cli/local.cpp)
target_compile_definitions(tablecue PRIVATE TABLECUE_VERSION="${PROJECT_VERSION}")
target_link_libraries(tablecue PRIVATE tablecue_app CLI11::CLI11)
if(MOLD)
  # The program's own pages are a quarter of its memory at rest.
  target_link_options(tablecue PRIVATE -Wl,--icf=all)
endif()
add_dependencies(tablecue tablecue-shim)
