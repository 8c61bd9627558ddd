tablecue_library(http
  SOURCES budget.cpp connection.cpp guard.cpp gunzip.cpp message.cpp outbox.cpp reply_text.cpp request_reader.cpp
    server.cpp tls.cpp
  PUBLIC tablecue_rules
  PRIVATE Boost::json Boost::url OpenSSL::SSL spdlog::spdlog Threads::Threads ZLIB::ZLIB)
