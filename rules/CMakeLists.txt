tablecue_library(rules
  SOURCES check.cpp job.cpp keys.cpp lifecycle.cpp pace.cpp ranges.cpp reading.cpp status.cpp table.cpp trigger.cpp version_set.cpp names.cpp references.cpp run.cpp text.cpp time.cpp
  PUBLIC fmt::fmt
  PRIVATE OpenSSL::Crypto)
