file(GLOB senders CONFIGURE_DEPENDS senders/*.cpp)
tablecue_library(feeds
  SOURCES activity.cpp aws_envelopes.cpp cloud_event.cpp commits.cpp encoding.cpp ids.cpp json_items.cpp json_value.cpp
    locations.cpp mapped.cpp object_events.cpp object_names.cpp registry.cpp sender.cpp values.cpp ${senders}
  PUBLIC tablecue_rules
  PRIVATE Boost::url OpenSSL::Crypto simdjson::simdjson spdlog::spdlog)
