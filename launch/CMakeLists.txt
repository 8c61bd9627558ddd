tablecue_library(launch
  SOURCES attempt_files.cpp command_target.cpp descriptor_shares.cpp engine_check.cpp engine_target.cpp
    http_target.cpp make_launcher.cpp request_turns.cpp resending.cpp shim_spawner.cpp
    engines/airflow.cpp engines/conversation.cpp engines/databricks.cpp engines/engine.cpp engines/kubernetes.cpp
    engines/prefect.cpp engines/temporal.cpp
  PUBLIC tablecue_rules tablecue_shim_protocol
  PRIVATE tablecue_net Boost::json OpenSSL::Crypto spdlog::spdlog Threads::Threads)

# What the daemon and the shim share. It uses the standard library alone.
tablecue_library(shim_protocol SOURCES posix.cpp processes.cpp shim_protocol.cpp)

add_executable(tablecue-shim shim/capped_log.cpp shim/command_process.cpp shim/main.cpp shim/supervisor.cpp)
target_link_libraries(tablecue-shim PRIVATE tablecue_shim_protocol)
# Every command waits for the shim to load. Sanitizers need the dynamic loader.
if(NOT TABLECUE_SANITIZE)
  target_link_options(tablecue-shim PRIVATE -static)
endif()
