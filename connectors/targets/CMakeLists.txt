# What the daemon and the shim share. It uses the standard library alone.
set(shared posix.cpp processes.cpp shim_protocol.cpp)
tablecue_library(shim_protocol STANDARD_ONLY SOURCES ${shared})

# The daemon's files with crash points stand apart, so that the tests compile only these a second time.
set(commands attempt_files.cpp command_target.cpp query.cpp shim_spawner.cpp)
tablecue_library(commands OPTIMISE 1 SOURCES ${commands} PUBLIC tablecue_client tablecue_shim_protocol)

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp engines/*.cpp)
list(REMOVE_ITEM sources ${shared} ${commands})
tablecue_library(targets SOURCES ${sources}
  PUBLIC tablecue_rules tablecue_shim_protocol
  PRIVATE tablecue_commands Boost::json Threads::Threads)

tablecue_library(shim STANDARD_ONLY SOURCES shim/capped_log.cpp shim/command_process.cpp shim/fork_server.cpp
  shim/supervisor.cpp PUBLIC tablecue_shim_protocol)
# Every command waits for the shim to load. Sanitizers need the dynamic loader.
if(NOT TABLECUE_SANITIZE)
  target_link_options(tablecue_shim INTERFACE -static)
endif()
add_executable(tablecue-shim shim/main.cpp)
target_link_libraries(tablecue-shim PRIVATE tablecue_shim)
