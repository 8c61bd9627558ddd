#include "http/server/message.h"

#include <boost/json/serialize.hpp>

#include "base/text.h"

namespace tablecue {
namespace {

unsigned status_of(Refusal::Kind kind) {
  switch (kind) {
    case Refusal::Kind::bad_input: return 400;
    case Refusal::Kind::forbidden: return 403;
    case Refusal::Kind::not_found: return 404;
    case Refusal::Kind::conflict: return 409;
    case Refusal::Kind::too_large: return 413;
    case Refusal::Kind::unavailable: return 503;
  }
  return 500;
}

}  // namespace

std::string_view Request::header(std::string_view lower_name) const {
  for (const auto& [name, value] : headers) {
    if (name == lower_name) return value;
  }
  return {};
}

Response error_response(unsigned status, std::string_view message) {
  const std::string text = valid_utf8(message);
  Response response{.status = status,
                    .body = R"({"error":{"message":)" + boost::json::serialize(boost::json::string_view(text)) + "}}"};
  if (status == 503) response.headers.emplace_back("Retry-After", "1");
  return response;
}

Response error_response(const Refusal& refusal) { return error_response(status_of(refusal.kind()), refusal.what()); }

}  // namespace tablecue
