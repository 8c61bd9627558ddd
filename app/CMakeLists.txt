tablecue_library(config
  PUBLIC tablecue_rules
  PRIVATE tablecue_feeds Boost::json CURL::libcurl yaml-cpp ${PG_QUERY_LIBRARY})
tablecue_library(bundle PUBLIC tablecue_config PRIVATE yaml-cpp)
tablecue_library(api_client FOLDER client PUBLIC Boost::json PRIVATE tablecue_client)
tablecue_library(simulate PUBLIC tablecue_scheduler)
tablecue_library(alert_sender FOLDER alerts PUBLIC tablecue_queries PRIVATE tablecue_alerts spdlog::spdlog)
tablecue_library(daemon
  PUBLIC tablecue_api tablecue_api_client tablecue_config tablecue_storage
  PRIVATE tablecue_alert_sender tablecue_documents tablecue_formats tablecue_simulate spdlog::spdlog)

file(GLOB sources CONFIGURE_DEPENDS cli/*.cpp)
list(FILTER sources EXCLUDE REGEX /main.cpp$)
tablecue_library(cli FOLDER cli SOURCES ${sources} PUBLIC tablecue_daemon CLI11::CLI11 PRIVATE tablecue_bundle)
target_compile_definitions(tablecue_cli PUBLIC TABLECUE_VERSION="${PROJECT_VERSION}")

add_executable(tablecue cli/main.cpp)
target_link_libraries(tablecue PRIVATE tablecue_cli)
if(MOLD)
  # The program's own pages are a quarter of its memory at rest.
  target_link_options(tablecue PRIVATE -Wl,--icf=all)
endif()
add_dependencies(tablecue tablecue-shim)
