#include "connectors/feeds/activity.h"

#include <spdlog/spdlog.h>

#include "base/text.h"

namespace tablecue {
namespace {

void keep_reasons(std::deque<FeedStatus::Reason>& kept, const Ignored& ignored, WallTime now) {
  for (const std::string& reason : ignored.reasons) kept.push_back({now, reason});
  while (kept.size() > max_kept_reasons) kept.pop_front();
}

void keep_subscriptions(std::deque<Subscription>& pending, const FeedResult& result) {
  const auto forget = [&](const std::string& topic) {
    std::erase_if(pending, [&](const Subscription& subscription) { return subscription.topic == topic; });
  };
  if (!result.confirmed_topic.empty()) forget(result.confirmed_topic);
  if (!result.subscription) return;
  forget(result.subscription->topic);
  pending.push_back(*result.subscription);
  if (pending.size() > max_pending_subscriptions) pending.pop_front();
}

}  // namespace

void FeedActivity::note_request(const std::string& feed, const FeedResult& result, WallTime now) {
  for (const std::string& reason : result.rejected.reasons) spdlog::warn("{} feed: ignored: {}", feed, reason);
  for (const std::string& reason : result.unrelated.reasons) spdlog::debug("{} feed: ignored: {}", feed, reason);
  if (result.subscription) {
    spdlog::warn("{} feed: SNS topic {} asks to subscribe. If you expect that, confirm it by opening {}", feed,
                 quote(result.subscription->topic), result.subscription->url);
  }
  const std::lock_guard lock(mutex_);
  FeedStatus& status = feeds_[feed];
  ++status.requests;
  status.last_request = now;
  status.ignored += result.ignored();
  status.rejected += result.rejected.count;
  keep_reasons(status.unrelated_reasons, result.unrelated, now);
  keep_reasons(status.rejected_reasons, result.rejected, now);
  keep_subscriptions(status.subscriptions, result);
}

void FeedActivity::note_stored(const std::string& feed, std::size_t accepted, std::size_t duplicates,
                               std::size_t ignored) {
  const std::lock_guard lock(mutex_);
  FeedStatus& status = feeds_[feed];
  status.accepted += accepted;
  status.duplicates += duplicates;
  status.ignored += ignored;
}

FeedStatus FeedActivity::status_of(const std::string& feed) const {
  const std::lock_guard lock(mutex_);
  const auto found = feeds_.find(feed);
  return found == feeds_.end() ? FeedStatus{} : found->second;
}

}  // namespace tablecue
