// Forced runs, partitions, backfills and receipts.

#include <random>

#include "api/arguments.h"
#include "api/replies.h"

namespace tablecue::routes {
namespace {

std::string random_token() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

}  // namespace

void force_run(Call& call) {
  const Body body(call.request);
  body.allow_only({"full", "token"});
  const auto token = body.text("token", max_name_bytes);
  if (token && token->empty()) throw Refusal(Refusal::Kind::bad_input, "token is empty. Leave it out, or give a name.");
  const auto show = [&clock = call.services.clock](const Run& run) {
    json::object object;
    object["id"] = run.key.value;
    object["runs"].emplace_array().emplace_back(to_json(run, clock.now()));
    return json_response(object);
  };
  call.services.scheduler.force(
      call.subject(),
      {{.full = body.flag("full"), .token = token ? *token : random_token(), .named_by_token = token.has_value()},
       reply_with<Run>(call, show)});
}

void list_partitions(Call& call) { call.respond(error_response(404, "not supported by this version")); }
void get_backfill(Call& call) { call.respond(error_response(404, "not supported by this version")); }
void cancel_backfill(Call& call) { call.respond(error_response(404, "not supported by this version")); }
void trace_commit(Call& call) { call.respond(error_response(404, "not supported by this version")); }

}  // namespace tablecue::routes
