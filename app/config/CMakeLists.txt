tablecue_library(config
  SOURCES access.cpp feeds.cpp files.cpp jobs.cpp load.cpp mistakes.cpp notifications.cpp partition_by.cpp engines.cpp reader.cpp settings.cpp
    stores.cpp table_spec.cpp tables.cpp target.cpp tree.cpp value.cpp
    variables.cpp view_sql.cpp
  PUBLIC tablecue_rules
  PRIVATE tablecue_feeds Boost::json CURL::libcurl yaml-cpp ${PG_QUERY_LIBRARY})
