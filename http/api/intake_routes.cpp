#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "base/text.h"
#include "connectors/feeds/commits.h"
#include "connectors/feeds/registry.h"
#include "http/api/job_access.h"
#include "storage/records/keys.h"
#include "storage/records/records.h"

namespace tablecue::routes {
namespace {

namespace json = boost::json;

std::string outside_grant(const Grant& grant, const Notice& notice) {
  if (grant.is_limited_to_jobs() && notice.commit.event != Event::commit)
    return "a token that is limited to some jobs can report commits only";
  return fmt::format("the table {} is not among this token's tables", quote(notice.table.value));
}

void keep_granted(FeedResult& result, const Call& call) {
  const auto may_report = intake_filter(call);
  std::erase_if(result.notices, [&](const Notice& notice) {
    if (may_report(notice)) return false;
    result.rejected.add(outside_grant(call.grant, notice));
    return true;
  });
}

// Feeds are served on one thread, so no other request comes between a recall and the batch.
class StoredSenderMemory final : public SenderMemory {
 public:
  StoredSenderMemory(const Services& services, std::string_view feed) : services_(services), feed_(feed) {}

  std::string recall(std::string_view id) const override {
    was_used_ = true;
    const std::string key = keys::sender_memory(feed_, id);
    if (written_.contains(key)) return written_.at(key);
    return decode<StoredText>(services_.journal.get_latest(key).value_or("")).text;
  }

  void remember(std::string_view id, std::string text) override {
    was_used_ = true;
    written_[keys::sender_memory(feed_, id)] = std::move(text);
  }

  bool has_writes() const { return !written_.empty(); }

  // Stores what was remembered. The result responds once that, and whatever was recalled, is durable.
  Respond store(Respond respond) {
    if (!was_used_) return respond;
    Batch batch;
    for (auto& [key, text] : written_)
      batch.put(key, encode(StoredText{services_.clock.now().instant, std::move(text)}));
    services_.journal.submit(std::move(batch), {});
    return [&journal = services_.journal, respond = std::move(respond)](Response response) {
      journal.submit({}, [respond, response = std::move(response)] { respond(response); });
    };
  }

 private:
  const Services& services_;
  std::string_view feed_;
  TextMap written_;
  mutable bool was_used_{};
};

void serve_feed(Call& call, const std::string& name) {
  const auto arrived = std::chrono::steady_clock::now();
  const Services& services = call.services;
  const Request& request = call.request;
  StoredSenderMemory memory(services, name);
  FeedResult result = read_feed(name, {request.method, request.headers, request.query, request.body, &memory},
                                *services.host.locations());
  keep_granted(result, call);
  if (!result.notices.empty() || memory.has_writes()) services.host.require_disk_space();
  FeedActivity& activity = services.host.feed_activity();
  activity.note_request(name, result, services.clock.now().wall);
  const bool has_commits = !result.notices.empty();
  services.scheduler.ingest(
      std::move(result.notices), name,
      [&activity, &metrics = services.metrics, arrived, has_commits, name,
       respond = memory.store(std::move(call.respond)), ignored = result.ignored(),
       handshake = std::move(result.handshake)](const Tally& tally) {
        activity.note_stored(name, tally.accepted, tally.duplicates, tally.ignored);
        if (has_commits) metrics.note_stored(arrived);
        if (handshake) {
          respond({.body = handshake->body, .headers = handshake->headers});
          return;
        }
        respond({.body = fmt::format("{{\"accepted\":{},\"duplicates\":{},\"unwatched\":{},\"ignored\":{}}}\n",
                                     tally.accepted, tally.duplicates, tally.unwatched, tally.ignored + ignored)});
      });
}

// Newest first.
json::array reasons_to_json(const std::deque<FeedStatus::Reason>& reasons) {
  json::array list;
  for (const auto& [at, text] : reasons) {
    list.insert(list.begin(), json::object{{"at", format_time(at)}, {"reason", valid_utf8(text)}});
  }
  return list;
}

json::object feed_to_json(std::string_view name, const FeedStatus& status) {
  json::array subscriptions;
  for (const auto& [topic, url] : status.subscriptions) {
    subscriptions.push_back(json::object{{"topic", topic}, {"subscribe_url", url}});
  }
  return {{"name", std::string(name)},
          {"requests", status.requests},
          {"accepted", status.accepted},
          {"duplicates", status.duplicates},
          {"ignored", status.ignored},
          {"rejected", status.rejected},
          {"last_request_at", status.last_request ? json::value(format_time(*status.last_request)) : json::value()},
          {"recently_rejected", reasons_to_json(status.rejected_reasons)},
          {"recently_unrelated", reasons_to_json(status.unrelated_reasons)},
          {"pending_subscriptions", std::move(subscriptions)}};
}

}  // namespace

void post_commits(Call& call) {
  const auto arrived = std::chrono::steady_clock::now();
  call.services.host.require_disk_space();
  std::vector<Notice> notices = parse_commits(call.request.body, call.request.header("idempotency-key"));
  const std::shared_ptr<const Locations> locations = call.services.host.locations();
  const auto may_report = intake_filter(call);
  for (Notice& notice : notices) {
    notice.table = locations->resolve_alias(std::move(notice.table));
    if (!may_report(notice)) {
      throw Refusal(Refusal::Kind::forbidden, outside_grant(call.grant, notice) + ". Nothing is stored.");
    }
  }
  call.services.scheduler.ingest(
      std::move(notices), commits_source,
      [&metrics = call.services.metrics, arrived, respond = std::move(call.respond)](const Tally& tally) {
        metrics.note_commits(tally.accepted, tally.duplicates);
        metrics.note_stored(arrived);
        respond({.body = fmt::format("{{\"accepted\":{},\"duplicates\":{},\"unwatched\":{}}}\n", tally.accepted,
                                     tally.duplicates, tally.unwatched)});
      });
}

void serve_named_feed(Call& call) { serve_feed(call, call.subject()); }

void post_lineage(Call& call) { serve_feed(call, "openlineage"); }

void list_feeds(Call& call) {
  const std::shared_ptr<const Locations> locations = call.services.host.locations();
  json::array feeds;
  for (const std::string_view name : feed_names(*locations)) {
    feeds.push_back(feed_to_json(name, call.services.host.feed_activity().status_of(std::string(name))));
  }
  const json::object page{{"feeds", std::move(feeds)}, {"next_page_token", nullptr}};
  call.respond({.body = json::serialize(page) + "\n"});
}

}  // namespace tablecue::routes
