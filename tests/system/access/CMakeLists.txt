tablecue_test(access
  SOURCES certificates.cpp peer.cpp tls_test.cpp tokens_test.cpp
  LIBRARIES tablecue_api tablecue_client OpenSSL::SSL
  PROGRAMS tablecue)
