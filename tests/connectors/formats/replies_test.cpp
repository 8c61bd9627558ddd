// Odd replies of catalogs and of the issuers of credentials.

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
  const WallTime now = parse_expiry("2026-01-01T00:00:00Z").value();
  BOOST_CHECK(life_of({.expires = parse_expiry("9999-12-31T00:00:00Z")}, now) == std::chrono::days(1));
  BOOST_CHECK(life_of({.expires = parse_expiry("2025-01-01T00:00:00Z")}, now) == Duration::zero());
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tablecue::testing
