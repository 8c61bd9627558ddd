// Odd replies of catalogs and of the issuers of credentials.

#include <thread>

#include <boost/test/unit_test.hpp>
#include <fmt/core.h>

#include "connectors/catalogs/catalog.h"
#include "connectors/credentials/issuers.h"
#include "connectors/stores/fault.h"
#include "tests/support/http_target.h"

namespace tablecue::testing {

BOOST_AUTO_TEST_SUITE(odd_replies)

BOOST_AUTO_TEST_CASE(a_long_message_of_unity_catalog_leaves_no_half_character) {
  // The cut falls between the two bytes of the letter after these.
  const std::string kept(299, 'x');
  const HttpTargetServer server([&](const ReceivedRequest&) {
    return TargetReply{.status = 403,
                       .body = fmt::format(R"({{"error_code": "PERMISSION_DENIED", "message": "{}\u00e9tat"}})", kept)};
  });
  const CatalogSpec spec{.url = server.url(""), .kind = CatalogSpec::Kind::unity};
  const Caller caller;
  BOOST_CHECK_EXCEPTION(
      open_catalog(spec, caller, Duration::zero())->describe("c.s.t"), ReadFault,
      [&](const ReadFault& fault) { return std::string_view(fault.what()).ends_with("(" + kept + "\uFFFD)"); });
}

BOOST_AUTO_TEST_CASE(a_credential_that_expires_in_the_far_future_is_kept) {
  int fetches = 0;
  const auto issue = [&] {
    ++fetches;
    return Credential{.bearer = "t", .expires = parse_expiry("9999-12-31T00:00:00Z")};
  };
  renewed("far future", nullptr, {}, issue);
  // One that seems to have expired is asked for again after a second.
  std::this_thread::sleep_for(std::chrono::milliseconds(1100));
  BOOST_TEST(renewed("far future", nullptr, {}, issue)->bearer == "t");
  BOOST_TEST(fetches == 1);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tablecue::testing
