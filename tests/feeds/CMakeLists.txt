tablecue_test(feeds SOURCES commits_test.cpp s3_test.cpp LIBRARIES tablecue_feeds Boost::json spdlog::spdlog)
