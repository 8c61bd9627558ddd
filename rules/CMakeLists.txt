tablecue_library(rules FOLDERS . PUBLIC tablecue_base PRIVATE OpenSSL::Crypto ${CCTZ_LIBRARY})
