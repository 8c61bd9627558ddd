#define BOOST_TEST_MODULE tablecue
#include <boost/test/unit_test.hpp>
