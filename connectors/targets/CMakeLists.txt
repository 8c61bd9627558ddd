# What the daemon and the shim share. It uses the standard library alone.
set(shared posix.cpp processes.cpp shim_protocol.cpp)
tablecue_library(shim_protocol SOURCES ${shared})

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp engines/*.cpp)
list(REMOVE_ITEM sources ${shared})
tablecue_library(targets SOURCES ${sources}
  PUBLIC tablecue_rules tablecue_shim_protocol
  PRIVATE tablecue_client Boost::json OpenSSL::Crypto spdlog::spdlog Threads::Threads)

add_executable(tablecue-shim shim/capped_log.cpp shim/command_process.cpp shim/main.cpp shim/supervisor.cpp)
target_link_libraries(tablecue-shim PRIVATE tablecue_shim_protocol)
# Every command waits for the shim to load. Sanitizers need the dynamic loader.
if(NOT TABLECUE_SANITIZE)
  target_link_options(tablecue-shim PRIVATE -static)
endif()
