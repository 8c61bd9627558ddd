tablecue_library(api
  SOURCES api.cpp arguments.cpp intake_routes.cpp operator_routes.cpp
  PUBLIC tablecue_actors tablecue_feeds tablecue_http
  PRIVATE tablecue_wire)
