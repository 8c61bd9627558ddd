// Tables and their commits.

#include "base/text.h"
#include "http/api/arguments.h"
#include "http/api/job_access.h"
#include "http/api/replies.h"

namespace tablecue::routes {
namespace {

std::optional<Health> health_in(const Request& request) {
  const std::string state = ascii_lower(query_text(request, "state"));
  if (state.empty()) return std::nullopt;
  for (const Health health : {Health::ok, Health::dropped, Health::unreachable}) {
    if (name_of(health) == state) return health;
  }
  throw bad_input("state is {}. Give ok, dropped or unreachable.", quote(state));
}

// Only a table knows its state, so they are asked a batch at a time, until the page is full or too many were asked.
void list_tables_in(Call call, Health health, Page<TableStatus> found, std::size_t batches_left) {
  const PageRequest batch{found.next_token, max_page_size};
  const std::size_t limit = page_request(call.request).limit;
  const auto take = [=](Result<Page<TableStatus>> answer) mutable {
    in_background(call, [=, answer = std::move(answer)](Call& call) mutable {
      if (const auto* const refusal = std::get_if<Refusal>(&answer)) throw Refusal(*refusal);
      auto& asked = std::get<Page<TableStatus>>(answer);
      found.next_token = asked.next_token;
      for (TableStatus& table : asked.items) {
        if (found.items.size() == limit && table.view.health == health) {
          found.next_token = token_for_name(table.name.value);
          break;
        }
        if (table.view.health == health) found.items.push_back(std::move(table));
      }
      if (found.next_token.empty() || found.items.size() == limit || batches_left == 1)
        return call.respond(page_response("tables", found));
      list_tables_in(call, health, std::move(found), batches_left - 1);
    });
  };
  call.services.scheduler.list_tables(batch, search_in(call.request), take);
}

bool is_found_by(const Commit& commit, const std::string& search) {
  if (commit.version && std::to_string(commit.version->value) == search) return true;
  // A number is a version or an id. As part of a date, it would find nearly every commit.
  if (to_number(search) && commit.version) return commit.id == search || snapshot_of(commit.id) == search;
  return holds(commit.id, search) || holds(commit.operation, search) || name_of(commit.event) == search ||
         std::ranges::any_of(commit.partitions, [&](const PartitionValues& values) {
           return std::ranges::any_of(values, [&](const auto& item) {
             const std::optional<std::string>& value = item.second;
             return value && holds(*value, search);
           });
         });
}

std::function<bool(const LoggedCommit&)> commit_filter(const Request& request) {
  const std::string search = search_in(request);
  const std::string kind = ascii_lower(query_text(request, "kind"));
  if (!kind.empty() && kind != "change" && kind != "event" && kind != "other")
    throw bad_input("kind is {}. Give change, event or other.", quote(kind));
  if (search.empty() && kind.empty()) return {};
  return [=](const LoggedCommit& logged) {
    const Verdict verdict = logged.verdict;
    const bool is_change = verdict == Verdict::change || verdict == Verdict::late ||
                           (verdict == Verdict::history && logged.commit.data_change);
    const std::string_view own = is_change ? "change" : verdict == Verdict::event ? "event" : "other";
    return (kind.empty() || kind == own) && (search.empty() || is_found_by(logged.commit, search));
  };
}

}  // namespace

void list_tables(Call& call) {
  constexpr std::size_t max_batches = 20;
  const PageRequest page = page_request(call.request);
  if (const auto health = health_in(call.request))
    return list_tables_in(call, *health, {.next_token = page.token}, max_batches);
  call.services.scheduler.list_tables(page, search_in(call.request), reply_with_page<TableStatus>(call, "tables"));
}

void get_table(Call& call) {
  call.services.scheduler.describe_table(table_of(call), reply_with_json<TableStatus>(call));
}

void list_table_commits(Call& call) {
  in_background(call, [](Call& call) {
    const TableName table = table_of(call);
    const auto watchers = visible_watchers(call, table);
    call.respond(page_response("commits", commits_of_table(call.services.reader, table, watchers,
                                                           page_request(call.request), commit_filter(call.request))));
  });
}

void reset_table(Call& call) {
  AuditEntry act = entry_for(call, "reset");
  act.table = table_of(call).value;
  call.services.scheduler.reset_table(table_of(call), reply_with_json<TableStatus>(call),
                                      std::make_shared<const AuditEntry>(std::move(act)));
}

}  // namespace tablecue::routes
