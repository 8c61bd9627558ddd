tablecue_library(api
  SOURCES api.cpp arguments.cpp auth.cpp grant.cpp intake_routes.cpp operator_routes.cpp replies.cpp
    webhook_signature.cpp window_routes.cpp
  PUBLIC tablecue_actors tablecue_feeds tablecue_http
  PRIVATE tablecue_wire OpenSSL::Crypto)
