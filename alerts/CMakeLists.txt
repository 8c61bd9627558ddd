tablecue_library(alerts
  SOURCES courier.cpp ledger.cpp mail.cpp post_office.cpp wording.cpp
  PUBLIC tablecue_storage
  PRIVATE tablecue_net tablecue_wire CURL::libcurl spdlog::spdlog)
# Only for launch/backoff.h, which is a header alone.
target_link_libraries(tablecue_alerts PRIVATE tablecue_launch)
