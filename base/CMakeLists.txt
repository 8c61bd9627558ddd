tablecue_library(base FOLDER . PUBLIC fmt::fmt PRIVATE Boost::url OpenSSL::Crypto ZLIB::ZLIB ${CCTZ_LIBRARY})
