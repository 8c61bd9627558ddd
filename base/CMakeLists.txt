tablecue_library(base FOLDERS . PUBLIC fmt::fmt PRIVATE Boost::url OpenSSL::Crypto ZLIB::ZLIB ${CCTZ_LIBRARY})
