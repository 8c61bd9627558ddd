tablecue_library(rules
  SOURCES check.cpp names.cpp run.cpp text.cpp time.cpp
  PUBLIC fmt::fmt
  PRIVATE OpenSSL::Crypto)
