tablecue_library(config
  PUBLIC tablecue_rules
  PRIVATE tablecue_feeds CURL::libcurl yaml-cpp ${PG_QUERY_LIBRARY})
tablecue_library(bundle OPTIMISE s PUBLIC tablecue_config PRIVATE yaml-cpp)
tablecue_library(api_client OPTIMISE s FOLDERS client PUBLIC Boost::json PRIVATE tablecue_client)
tablecue_library(simulate PUBLIC tablecue_actors)
tablecue_library(daemon OPTIMISE s FOLDERS alerts cluster daemon
  PUBLIC tablecue_api tablecue_api_client tablecue_config tablecue_formats tablecue_maintenance
  PRIVATE tablecue_alerts tablecue_commands tablecue_documents tablecue_postgres tablecue_simulate
    ${JEMALLOC_LIBRARY})

# Its main is the program's.
tablecue_library(cli OPTIMISE s PUBLIC tablecue_daemon PRIVATE tablecue_bundle tablecue_postgres CLI11::CLI11)
target_compile_definitions(tablecue_cli PRIVATE TABLECUE_VERSION="${PROJECT_VERSION}")

file(CONFIGURE OUTPUT program.cpp CONTENT "")
add_executable(tablecue ${CMAKE_CURRENT_BINARY_DIR}/program.cpp)
# Of the copies of an inline function the linker keeps the first, so the best optimised come first.
target_link_libraries(tablecue PRIVATE tablecue_rules tablecue_records tablecue_actors tablecue_feeds tablecue_server
  tablecue_api tablecue_cli)
if(MOLD)
  # The program's own pages are a quarter of its memory at rest.
  target_link_options(tablecue PRIVATE -Wl,--icf=all)
endif()
add_dependencies(tablecue tablecue-shim)
