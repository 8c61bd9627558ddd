tablecue_library(client
  SOURCES client.cpp connection.cpp runs.cpp simulation.cpp terminal.cpp
  PUBLIC Boost::json
  PRIVATE tablecue_net tablecue_rules)
