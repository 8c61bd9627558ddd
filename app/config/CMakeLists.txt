tablecue_library(config
  SOURCES files.cpp jobs.cpp load.cpp mistakes.cpp reader.cpp settings.cpp tables.cpp target.cpp tree.cpp value.cpp
    variables.cpp view_sql.cpp
  PUBLIC tablecue_rules
  PRIVATE Boost::json CURL::libcurl yaml-cpp ${PG_QUERY_LIBRARY})
