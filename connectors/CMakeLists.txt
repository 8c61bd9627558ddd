tablecue_library(client PUBLIC tablecue_rules PRIVATE CURL::libcurl Threads::Threads)
tablecue_library(documents PUBLIC tablecue_rules Boost::json)
tablecue_library(alerts OPTIMISE s PUBLIC tablecue_client PRIVATE tablecue_documents tablecue_formats CURL::libcurl)
tablecue_library(feeds PUBLIC tablecue_rules PRIVATE simdjson::simdjson)
tablecue_library(formats FOLDERS catalogs credentials formats stores
  PUBLIC tablecue_feeds
  PRIVATE tablecue_client CURL::libcurl OpenSSL::Crypto pugixml::pugixml ZLIB::ZLIB
    ${AVRO_LIBRARY} ${BZIP2_LIBRARY} ${LZ4_LIBRARY} ${SNAPPY_LIBRARY} ${THRIFT_LIBRARY} ${ZSTD_LIBRARY})
add_subdirectory(targets)
