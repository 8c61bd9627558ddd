// Forced runs, backfills and receipts.

#include <charconv>
#include <random>

#include "base/text.h"
#include "connectors/documents/why.h"
#include "http/api/arguments.h"
#include "http/api/job_access.h"
#include "http/api/replies.h"
#include "storage/queries/backfills.h"
#include "storage/queries/receipts.h"

namespace tablecue::routes {
namespace {

std::string random_token() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

std::pair<std::string, std::string> range_of(const Body& range) {
  range.allow_only({"from", "to"});
  auto from = range.value("from", max_name_bytes).value_or("");
  auto to = range.value("to", max_name_bytes).value_or("");
  if (from.empty() || to.empty()) {
    throw bad_input("partitions.{} is missing. A range needs both ends, so that it means the same on any day.",
                    from.empty() ? "from" : "to");
  }
  return {std::move(from), std::move(to)};
}

ForceRequest force_request(const Body& body) {
  body.allow_only({"full", "token", "partitions", "force", "dry_run", "repeat", "fingerprint", "list_runs",
                   "from_versions", "where", "downstream", "reason"});
  const auto token = body.text("token", max_name_bytes);
  if (token && token->empty()) throw bad_input("token is empty. Leave it out, or give a name.");
  const auto range = body.object("partitions");
  const auto versions = body.object("from_versions");
  const auto repeat = body.text("repeat", max_name_bytes);
  const auto fingerprint = body.text("fingerprint", max_name_bytes);
  ForceRequest request{.full = body.flag("full"),
                       .token = token ? *token : random_token(),
                       .named_by_token = token.has_value(),
                       .ignores_missing = body.flag("force"),
                       .dry_run = body.flag("dry_run"),
                       .fingerprint = fingerprint.has_value(),
                       .lists_runs = body.flag("list_runs", true)};
  if (std::ranges::count(
          std::array{request.full, range.has_value(), versions.has_value(), repeat.has_value(), request.fingerprint},
          true) > 1) {
    throw bad_input("give only one of full, partitions, from_versions, repeat and fingerprint");
  }
  for (const std::string& table : versions ? versions->fields() : std::vector<std::string>{}) {
    const auto version = to_number(trimmed(versions->value(table, max_name_bytes).value_or("")));
    if (version < no_version.value)
      throw bad_input("from_versions needs a whole number from -1 up for {}", quote(table));
    request.from_versions[parse_table_name(table)] = Version{*version};
  }
  request.reaches_down = body.flag("downstream");
  if (const auto where = body.object("where")) {
    for (const std::string& column : where->fields()) {
      auto& values = request.where[ascii_lower(trimmed(column))];
      std::ranges::move(where->values(column, max_name_bytes), std::back_inserter(values));
      if (values.empty() || std::ranges::count(values, "") > 0)
        throw bad_input("where has no value for {}", quote(column));
    }
  }
  if (!range && (request.reaches_down || !request.where.empty()))
    throw bad_input("where and downstream need partitions");
  if (range) request.partitions = range_of(*range);
  if (repeat || fingerprint) request.repeat = RunKey{repeat ? *repeat : *fingerprint};
  return request;
}

std::optional<Version> version_in(const Request& request) {
  const std::string text = query_text(request, "version");
  if (text.empty()) return std::nullopt;
  Version version;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), version.value);
  if (error != std::errc{} || end != text.data() + text.size() || version < Version{0}) {
    throw bad_input("version is {}. Give a whole number from 0 up.", quote(text));
  }
  return version;
}

std::optional<Life> life_in(const Request& request) {
  const std::string text = query_text(request, "life");
  if (text.empty()) return std::nullopt;
  const auto number = to_number<decltype(Life::value)>(text);
  if (!number) throw bad_input("life is {}. Give a whole number, as a commit's `life` is.", quote(text));
  return Life{*number};
}

json::value token_or_null(const std::string& token) { return token.empty() ? json::value() : json::value(token); }

// Has each job that still holds the commit say why, one after another, and then responds.
void finish_trace(const Call& call, const std::shared_ptr<Trace>& trace) {
  for (Receipt& receipt : trace->jobs) {
    if (!std::exchange(receipt.is_pending, false)) continue;
    const auto go_on = [call, trace, &receipt](const Result<JobStatus>& result) {
      if (const auto* const job = std::get_if<JobStatus>(&result))
        receipt.why += " " + why_it_waits(as_seen_by(call.grant, *job));
      call.services.host.in_background([call, trace] { finish_trace(call, trace); });
    };
    try {
      return call.services.scheduler.describe_job(receipt.job, {.reply = go_on});
    } catch (const Refusal&) {
      receipt.why = "The job was removed.";
    }
  }
  json::object object;
  object["commit"] = to_json(trace->commit);
  json::array& jobs = object["jobs"].emplace_array();
  for (const Receipt& receipt : trace->jobs) jobs.emplace_back(to_json(receipt));
  object["next_page_token"] = token_or_null(trace->next_token);
  call.respond(json_response(object));
}

Act act_for(const Call& call, const ForceRequest& request) {
  AuditEntry act = entry_for(call, request.skips                           ? "skip"
                                   : request.partitions                    ? "backfill"
                                   : request.repeat && request.fingerprint ? "fingerprint"
                                                                           : "run");
  if (request.partitions) act.detail = fmt::format("{} to {}", request.partitions->first, request.partitions->second);
  if (request.full) act.detail = "full";
  return request.dry_run ? nullptr : std::make_shared<const AuditEntry>(std::move(act));
}

// It would force and count the runs of the jobs below.
void require_all_below(const Call& call) {
  if (owns_all_below(call, call.services.scheduler.id_of(call.subject()))) return;
  throw Refusal(Refusal::Kind::forbidden, "downstream would reach jobs that the token is not for. Leave it out.");
}

void force(Call& call, ForceRequest request) {
  if (request.reaches_down && call.grant.is_limited_to_jobs()) require_all_below(call);
  Act act = act_for(call, request);
  const auto show = [&clock = call.services.clock](Forced& forced) {
    json::object object;
    object["id"] = forced.id.empty() ? json::value() : json::value(json::string_view(forced.id));
    object["total"] = forced.total;
    object["held"] = forced.held;
    if (!forced.runs) return json_response(object);
    // A run at a time, since thousands as one JSON value would take many times their text.
    std::string text = json::serialize(object);
    text.replace(text.size() - 1, 1, R"(,"runs":[)");
    for (Run& listed : *forced.runs) {
      Run run = std::move(listed);
      if (run.tables.empty()) run.tables = forced.ranges;
      text.append(text.ends_with('[') ? "" : ",").append(json::serialize(to_json(run, clock.now())));
    }
    return Response{.body = std::move(text.append("]}\n"))};
  };
  call.services.scheduler.force(call.subject(), {std::move(request), reply_with<Forced>(call, show), std::move(act)});
}

}  // namespace

void force_run(Call& call) { force(call, force_request(Body(call.request))); }

void skip_job(Call& call) {
  std::vector<std::string> fields = Body(call.request).fields();
  std::erase(fields, "reason");
  if (!fields.empty())
    throw bad_input("the field {} is not supported. A skip passes over all that is pending.", quote(fields.front()));
  force(call, {.token = random_token(), .skips = true});
}

void list_backfills(Call& call) {
  in_background(call, [](Call& call) {
    const auto page = tablecue::list_backfills(call.services.reader, call.services.scheduler.id_of(call.subject()),
                                               page_request(call.request));
    json::array items;
    for (const BackfillEntry& entry : page.items) {
      items.emplace_back(json::object{
          {"id", entry.id}, {"from", entry.from}, {"to", entry.to}, {"created_at", format_time(entry.created_at)}});
    }
    call.respond(json_response({{"backfills", std::move(items)}, {"next_page_token", token_or_null(page.next_token)}}));
  });
}

void get_backfill(Call& call) {
  in_background(call, [](Call& call) {
    const Backfill backfill = known_backfill(call.services.reader, call.subject());
    if (!backfill.reaches_down || !owns_all_below(call, backfill.job_id))
      return call.respond(json_response(to_json(backfill_status(call.services.reader, call.subject(), false))));
    call.services.scheduler.describe_backfill(call.subject(), [call](const Result<BackfillWork>& left) mutable {
      // Only now, since runs may have been made and have ended meanwhile.
      in_background(call, [left = std::get<BackfillWork>(left)](Call& call) {
        BackfillStatus latest = backfill_status(call.services.reader, call.subject());
        latest.left = left;
        call.respond(json_response(to_json(as_seen_by(call.grant, std::move(latest)))));
      });
    });
  });
}

void cancel_backfill(Call& call) {
  in_background(call, [](Call& call) {
    AuditEntry act = entry_for(call, "cancel");
    (call.subject().starts_with("bf-") ? act.backfill : act.run) = call.subject();
    call.services.scheduler.cancel_backfill({call.subject(),
                                             [call](const Result<bool>&) mutable { get_backfill(call); },
                                             std::make_shared<const AuditEntry>(std::move(act))});
  });
}

void trace_commit(Call& call) {
  in_background(call, [](Call& call) {
    const TableName table = table_of(call);
    const auto version = version_in(call.request);
    const std::string id = query_text(call.request, "id");
    if (!version && id.empty()) throw bad_input("name the commit with version or id");
    const auto watchers = visible_watchers(call, table);
    const CommitName name{table, version, id, life_in(call.request)};
    finish_trace(call, std::make_shared<Trace>(
                           tablecue::trace_commit(call.services.reader, name, watchers, page_request(call.request))));
  });
}

}  // namespace tablecue::routes
