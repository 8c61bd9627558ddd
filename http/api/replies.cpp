#include "http/api/replies.h"

#include <boost/json/serialize.hpp>

#include "base/check.h"

namespace tablecue::routes {

Response json_response(const json::object& object) { return {.body = json::serialize(object) + "\n"}; }

void in_background(Call& call, std::function<void(Call&)> work) {
  Host& host = call.services.host;
  host.in_background([call = std::move(call), work = std::move(work)]() mutable {
    try {
      work(call);
    } catch (const Refusal& refusal) {
      call.respond(error_response(refusal));
    } catch (const StorageError& error) {
      fail_process(error.what());
    } catch (const std::exception& error) {
      call.respond(error_response(500, error.what()));
    }
  });
}

TableName table_of(const Call& call) {
  try {
    return parse_table_name(call.subject());
  } catch (const Refusal& refusal) {
    throw Refusal(refusal.kind(), fmt::format("the table's name {}", refusal.what()));
  }
}

}  // namespace tablecue::routes
