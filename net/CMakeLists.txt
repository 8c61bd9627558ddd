tablecue_library(net
  SOURCES event_loop.cpp fetch.cpp http_client.cpp repeatable_fetch.cpp transfer.cpp
  PUBLIC tablecue_rules
  PRIVATE Boost::headers CURL::libcurl Threads::Threads)
