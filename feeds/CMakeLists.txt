tablecue_library(feeds
  SOURCES commits.cpp encoding.cpp json_items.cpp locations.cpp s3.cpp values.cpp
  PUBLIC tablecue_rules
  PRIVATE Boost::url simdjson::simdjson spdlog::spdlog)
