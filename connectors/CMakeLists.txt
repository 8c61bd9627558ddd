tablecue_library(client PUBLIC tablecue_rules PRIVATE Boost::headers CURL::libcurl Threads::Threads)
tablecue_library(documents PUBLIC tablecue_rules Boost::json)
tablecue_library(alerts PUBLIC tablecue_client PRIVATE tablecue_documents CURL::libcurl spdlog::spdlog)

file(GLOB sources CONFIGURE_DEPENDS feeds/*.cpp feeds/senders/*.cpp)
tablecue_library(feeds FOLDER feeds SOURCES ${sources}
  PUBLIC tablecue_rules
  PRIVATE OpenSSL::Crypto simdjson::simdjson spdlog::spdlog)

tablecue_library(stores PUBLIC tablecue_rules PRIVATE tablecue_client tablecue_feeds OpenSSL::Crypto pugixml::pugixml)
tablecue_library(catalogs PUBLIC tablecue_formats PRIVATE tablecue_client)
tablecue_library(formats
  PUBLIC tablecue_feeds tablecue_stores
  PRIVATE tablecue_catalogs tablecue_client ${AVRO_LIBRARY} ${SNAPPY_LIBRARY} ${ZSTD_LIBRARY})

add_subdirectory(targets)
