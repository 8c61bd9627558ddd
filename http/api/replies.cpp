#include "http/api/replies.h"

#include <boost/json/serialize.hpp>

#include "base/check.h"
#include "base/encoding.h"
#include "http/api/arguments.h"
#include "http/api/job_access.h"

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

AuditEntry entry_for(const Call& call, std::string action) {
  constexpr std::size_t max_reason_bytes = 1024;
  std::string reason = query_text(call.request, "reason");
  // Routes that had no use for a body have always taken any.
  if (utf8_from_utf16(call.request.body).value_or(call.request.body).find("\"reason\"") != std::string::npos)
    reason = Body(call.request).text("reason", max_reason_bytes).value_or(reason);
  if (reason.size() > max_reason_bytes) throw bad_input("reason is longer than {} bytes", max_reason_bytes);
  return {.by = call.grant.token ? call.grant.token->name : "local",
          .action = std::move(action),
          .reason = std::move(reason)};
}

Act act_of(const Call& call, std::string action) {
  return std::make_shared<const AuditEntry>(entry_for(call, std::move(action)));
}

Reply<JobStatus> reply_with_job(Call& call) {
  return reply_with<JobStatus>(
      call, [grant = call.grant](JobStatus& job) { return json_response(to_json(as_seen_by(grant, std::move(job)))); });
}

Response healthy_response() { return {.body = "{\"status\":\"ok\"}\n"}; }

Response metrics_response(std::string text) {
  return {.body = std::move(text), .content_type = "text/plain; version=0.0.4; charset=utf-8"};
}

TableName table_of(const Call& call) {
  try {
    return parse_table_name(call.subject());
  } catch (const Refusal& refusal) {
    throw Refusal(refusal.kind(), fmt::format("the table's name {}", refusal.what()));
  }
}

}  // namespace tablecue::routes
