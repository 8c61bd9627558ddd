tablecue_library(server
  PUBLIC tablecue_rules
  PRIVATE Boost::json Boost::url OpenSSL::SSL spdlog::spdlog Threads::Threads)
add_subdirectory(web)
tablecue_library(api
  PUBLIC tablecue_feeds tablecue_actors tablecue_server
  PRIVATE tablecue_documents tablecue_web OpenSSL::Crypto prometheus-cpp::core)
target_compile_definitions(tablecue_api PRIVATE TABLECUE_VERSION="${PROJECT_VERSION}")
