tablecue_library(base FOLDER . PUBLIC fmt::fmt PRIVATE OpenSSL::Crypto ${CCTZ_LIBRARY})
