tablecue_library(api
  SOURCES api.cpp arguments.cpp auth.cpp board.cpp grant.cpp graph.cpp intake_routes.cpp metrics.cpp
    operator_routes.cpp overview_routes.cpp replies.cpp webhook_signature.cpp window_routes.cpp
  PUBLIC tablecue_actors tablecue_feeds tablecue_http
  PRIVATE tablecue_web tablecue_wire OpenSSL::Crypto prometheus-cpp::core)
set_property(SOURCE metrics.cpp overview_routes.cpp PROPERTY COMPILE_DEFINITIONS TABLECUE_VERSION="${PROJECT_VERSION}")
