#include <charconv>

#include "base/address.h"
#include "base/text.h"
#include "http/api/arguments.h"
#include "http/api/job_access.h"
#include "http/api/replies.h"
#include "rules/run/keys.h"
#include "storage/queries/files.h"
#include "storage/records/audit.h"
#include "storage/records/scan.h"

namespace tablecue::routes {
namespace {

Run run_of(const Call& call) { return known_run(call.services.reader, RunKey{call.subject()}); }

void set_paused(Call& call, bool paused) {
  call.services.scheduler.set_paused(call.subject(),
                                     {paused, reply_with_job(call), act_of(call, paused ? "pause" : "resume")});
}

void change_run(Call& call, ChangeRun request) {
  request.key = RunKey{call.subject()};
  // A target's own report of its outcome is intake.
  if (request.ruling.callback_token.empty()) {
    AuditEntry act = entry_for(call, call.request.path.back());
    act.run = call.subject();
    if (request.action == ChangeRun::Action::resolve) act.detail = name_of(request.ruling.state);
    request.act = std::make_shared<const AuditEntry>(std::move(act));
  }
  request.reply = reply_with<Run>(
      call, [&clock = call.services.clock](const Run& run) { return json_response(to_json(run, clock.now())); });
  call.services.scheduler.change_run(std::move(request));
}

bool has_valid_callback_token(const Call& call) {
  const auto run = find_run(call.services.reader, RunKey{call.subject()});
  return run && is_callback_token(call.request.header(callback_token_header), call.services.secret, *run);
}

RunFilter run_filter(const Call& call) {
  RunFilter filter{.is_visible = job_filter(call)};
  if (const std::string job = query_text(call.request, "job"); !job.empty()) {
    filter.job = call.services.scheduler.id_of(job);
  }
  if (const std::string state = query_text(call.request, "state"); !state.empty()) {
    filter.state = parse_run_state(ascii_lower(state));
    if (!filter.state) {
      throw bad_input("state is {}. Give queued, running, succeeded, failed, cancelled, unknown or skipped.",
                      quote(state));
    }
  }
  filter.fits = [search = search_in(call.request), backfill = query_text(call.request, "backfill")](const Run& run) {
    return (backfill.empty() || run.backfill == backfill || run.origin.has(backfill)) &&
           (search.empty() || run.key.value.starts_with(search) || holds(run.job, search) ||
            holds(run.partition.value_or(""), search));
  };
  return filter;
}

std::uint64_t log_offset(const Request& request) {
  const std::string text = query_text(request, "offset");
  std::uint64_t offset = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), offset);
  if (!text.empty() && (error != std::errc{} || end != text.data() + text.size())) {
    throw bad_input("offset is {}. Give a number of bytes, from 0 up.", quote(text));
  }
  return offset;
}

}  // namespace

void get_job(Call& call) { call.services.scheduler.describe_job(call.subject(), {reply_with_job(call)}); }

void pause_job(Call& call) { set_paused(call, true); }

void resume_job(Call& call) { set_paused(call, false); }

void list_pools(Call& call) {
  const auto show = [](std::vector<PoolStatus>& pools) {
    return page_response("pools", Page<PoolStatus>{std::move(pools)});
  };
  call.services.scheduler.describe_pools({reply_with<std::vector<PoolStatus>>(call, show)});
}

void list_runs(Call& call) {
  in_background(call, [](Call& call) {
    const auto page = tablecue::list_runs(call.services.reader, run_filter(call), page_request(call.request));
    call.respond(page_response("runs", page, call.services.clock.now()));
  });
}

void get_run(Call& call) {
  in_background(call, [](Call& call) {
    const Run run = run_of(call);
    boost::json::object object = to_json(run, call.services.clock.now());
    if (run.has_files()) add_files(object, files_of_run(call.services.reader, run, false));
    call.respond(json_response(object));
  });
}

void list_run_files(Call& call) {
  in_background(call, [](Call& call) {
    call.respond(
        {.body = files_of_run(call.services.reader, run_of(call), true).lines, .content_type = "application/jsonl"});
  });
}

void get_run_log(Call& call) {
  in_background(call, [](Call& call) {
    const Run run = run_of(call);
    const std::uint64_t offset = log_offset(call.request);
    const auto tail = query_number(call.request, "tail");
    const auto wanted = query_number(call.request, "attempt");
    if (wanted > run.attempt) {
      throw not_found("run {} has no attempt {}", run.key, *wanted);
    }
    // Between retries, the newest output is that of the attempt that failed.
    const bool has_yet_to_start = run.attempt > 1 && !run.started_at;
    auto attempt = static_cast<std::uint32_t>(wanted.value_or(run.attempt));
    auto output = call.services.host.output_of({run.key, attempt});
    if (!output && !wanted && has_yet_to_start) output = call.services.host.output_of({run.key, --attempt});
    std::string text = std::move(output).value_or("");
    const std::size_t size = text.size();
    // Past its cap a log is rewritten in place, so an offset finds nothing new there, and `tail` does.
    const std::size_t start =
        std::min(size, std::max<std::size_t>(offset, size - std::min<std::size_t>(size, tail.value_or(size))));
    text.erase(0, start);
    call.respond({.body = std::move(text),
                  .content_type = "text/plain; charset=utf-8",
                  .headers = {{"Tablecue-Offset", std::to_string(start)},
                              {"Tablecue-Next-Offset", std::to_string(size)},
                              {"Tablecue-Attempt", std::to_string(attempt)}}});
  });
}

void list_run_commits(Call& call) {
  in_background(call, [](Call& call) {
    const Run run = run_of(call);
    const auto partition_by = call.services.scheduler.partition_by_of(run.job_id);
    call.respond(page_response(
        "commits", commits_of_run(call.services.reader, run, page_request(call.request), partition_by.get())));
  });
}

void retry_run(Call& call) {
  in_background(call, [](Call& call) { change_run(call, {.action = ChangeRun::Action::retry}); });
}

void cancel_run(Call& call) {
  in_background(call, [](Call& call) { change_run(call, {.action = ChangeRun::Action::cancel}); });
}

void resolve_run(Call& call) {
  in_background(call, [](Call& call) {
    // Before all else, so that a stranger cannot even learn whether the run exists.
    if (call.grant.rests_on_callback_token && !has_valid_callback_token(call)) {
      return call.respond(unauthorized(Access::resolve));
    }
    // A long message is cut, not refused: the target's report of an outcome must not be lost over it.
    constexpr std::size_t max_message_bytes = 4096;
    const Body body(call.request);
    const auto state = parse_run_state(ascii_lower(body.text("state", max_name_bytes).value_or("")));
    if (state != RunState::succeeded && state != RunState::failed) {
      throw bad_input(R"(state must be "succeeded" or "failed")");
    }
    const std::string message = body.text("message", std::string::npos).value_or("").substr(0, max_message_bytes);
    const std::string token(call.request.header(callback_token_header));
    change_run(call, {.action = ChangeRun::Action::resolve, .ruling = {*state, message, token}});
  });
}

void list_alerts(Call& call) {
  in_background(call, [](Call& call) {
    constexpr std::size_t max_recipients_listed = 1000;
    const std::string job = query_text(call.request, "job");
    const auto is_wanted = [&](const std::string& name) {
      return call.grant.may_see(name) && (job.empty() || name == job);
    };
    Page<Alert> page = tablecue::list_alerts(call.services.reader, page_request(call.request), [&](const Alert& alert) {
      return is_wanted(alert.job) && may_see_alert(call, alert);
    });
    for (Alert& alert : page.items) alert = as_seen_by(call.grant, std::move(alert));
    json::object object = page_document("alerts", page);
    json::array& failing = object["failing_recipients"].emplace_array();
    for (const FailingRecipient& recipient : call.services.host.delivery_status().failing) {
      if (failing.size() == max_recipients_listed) break;
      if (!is_wanted(recipient.job)) continue;
      failing.emplace_back(json::object{{"recipient", recipient.name},
                                        {"channel", recipient.is_webhook ? "webhook" : "mail"},
                                        {"alert", fmt::format("alert-{}", recipient.alert)},
                                        {"job", recipient.job},
                                        {"error", recipient.error},
                                        {"since", format_time(recipient.since)},
                                        {"attempts", recipient.attempts}});
    }
    call.respond(json_response(object));
  });
}

void get_health(Call& call) { call.respond(healthy_response()); }

void get_metrics(Call& call) {
  call.services.scheduler.describe_pools({[call](const Result<std::vector<PoolStatus>>& pools) mutable {
    in_background(call, [pools = std::get<std::vector<PoolStatus>>(pools)](Call& call) {
      call.respond(metrics_response(call.services.metrics.text(call.services, pools)));
    });
  }});
}

void reload(Call& call) {
  in_background(call, [](Call& call) {
    json::object object;
    object["message"] = call.services.host.reload(entry_for(call, "reload"));
    call.respond(json_response(object));
  });
}

void simulate(Call& call) {
  in_background(call, [](Call& call) { call.respond({.body = call.services.host.simulate(call.request.body)}); });
}

void back_up(Call& call) {
  in_background(call, [](Call& call) {
    constexpr std::size_t max_path_bytes = 4096;
    const std::string folder = Body(call.request).text("directory", max_path_bytes).value_or("");
    if ((!folder.starts_with('/') && !is_address(folder)) || has_control_character(folder)) {
      throw bad_input("directory must be an absolute path on the daemon's machine, or an address in one of its stores");
    }
    AuditEntry act = entry_for(call, "backup");
    act.detail = folder;
    call.services.host.back_up(folder);
    Batch batch;
    add_audit_entry(batch, std::move(act), call.services.journal, call.services.clock.now());
    call.services.journal.submit(std::move(batch),
                                 std::bind_front(call.respond, json_response({{"directory", folder}})));
  });
}

}  // namespace tablecue::routes
