tablecue_library(any_sender SOURCES any_sender.cpp PUBLIC tablecue_feeds)

tablecue_test(feeds
  SOURCES commits_test.cpp every_sender_test.cpp openlineage_test.cpp outcome.cpp senders_test.cpp stores_test.cpp
  LIBRARIES tablecue_any_sender Boost::json)
tablecue_test(feeds_daemon SOURCES daemon_test.cpp LIBRARIES tablecue_any_sender tablecue_client PROGRAMS tablecue)
