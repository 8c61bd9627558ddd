tablecue_library(rules
  SOURCES backfill.cpp calendar.cpp chain.cpp date_spelling.cpp lateness.cpp partition.cpp partition_firing.cpp
    partition_intake.cpp partition_status.cpp writes.cpp graph.cpp
    check.cpp job.cpp keys.cpp lifecycle.cpp pace.cpp ranges.cpp reading.cpp status.cpp table.cpp trigger.cpp
    version_set.cpp names.cpp references.cpp run.cpp text.cpp time.cpp
  PUBLIC fmt::fmt
  PRIVATE OpenSSL::Crypto ${CCTZ_LIBRARY})
