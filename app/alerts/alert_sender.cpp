#include "app/alerts/alert_sender.h"

#include <algorithm>
#include <set>

#include <spdlog/spdlog.h>

#include "base/check.h"
#include "connectors/alerts/webhook.h"

namespace tablecue {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_webhook_connections = 32;
constexpr std::size_t max_mail_connections = 4;
constexpr std::size_t max_resolved_incidents = 10'000;

// How many alerts a destination holds in memory. The second is for one whose messages may stand for several, and is
// also the most that they do.
constexpr std::size_t narrow_window = 256;
constexpr std::size_t wide_window = 10'000;

// Alerts about a table share a mail while they follow each other this closely, for this long at most.
constexpr Duration gathering_gap = 2s;
constexpr Duration longest_gathering = 10s;

constexpr Duration scan_delay = 20ms;     // Makes one scan of a burst of wakes.
constexpr int pause_per_full_scan = 100;  // Times as long as it took.

// It follows from the stored alerts alone, so a resend stands for the same ones.
Instant end_of_gathering(const std::vector<Alert>& alerts) {
  return std::min(alerts.back().raised.instant + gathering_gap, alerts.front().raised.instant + longest_gathering);
}

// A table's loss and its return are repeats of each other, so that the last word on it is true. In a mail, so are
// the alerts of all its jobs.
std::size_t repeat_hash_of(const Alert& alert, const Recipient& recipient) {
  if (recipient.gather == Duration::zero()) return 0;
  const Alert::Kind kind = alert.kind == Alert::Kind::trigger_recovered ? Alert::Kind::trigger_error : alert.kind;
  const bool is_shared = !recipient.is_webhook && is_about_table(alert);
  return 1 | std::hash<std::string>{}(fmt::format("{}\n{} {}\n{}\n{}", identity_of(recipient), recipient.gather.count(),
                                                  static_cast<int>(kind), is_shared ? "" : alert.job,
                                                  alert.table ? alert.table->value : ""));
}

// Null unless the recipient is PagerDuty. Its key is unique among all recipients.
std::optional<Incident> incident_at(const Recipient& recipient, const AlertMessage& message) {
  if (!recipient.is_webhook || recipient.webhook->format != WebhookSpec::Format::pagerduty) return std::nullopt;
  Incident incident = incident_of(message);
  incident.key += identity_of(recipient);
  return incident;
}

}  // namespace

AlertSender::AlertSender(Journal& journal, const Clock& clock, DeliveryFailures& failures)
    : clock_(clock),
      failures_(failures),
      deliveries_(journal, [loop = loop_](std::function<void()> task) { loop->post(std::move(task)); }),
      webhooks_{.max_open = max_webhook_connections},
      mails_{.max_open = max_mail_connections},
      thread_([this] { run(); }) {}

AlertSender::~AlertSender() {
  loop_->stop();
  stopping_.request_stop();
  thread_.join();
  for (const auto& [identity, destination] : destinations_) failures_.forget(identity);
}

void AlertSender::run() try { loop_->run(); } catch (const std::exception& error) {
  fail_process(error.what());
}

void AlertSender::configure(std::shared_ptr<const Recipients> recipients) {
  loop_->post([this, recipients = std::move(recipients)] {
    deliveries_.set_recipients(recipients);
    // The new file may have mended what failed, so no destination waits out its pause.
    for (auto& [identity, destination] : destinations_) {
      destination.waiting.clear();
      destination.left_from.reset();
      destination.backoff = {first_pause, longest_pause};
      if (destination.pause) queue(destination);
    }
    next_full_scan_ = {};
    find_new_alerts();
  });
}

void AlertSender::wake() {
  if (is_woken_.exchange(true)) return;
  loop_->post([this] {
    next_scan_ = loop_->after(scan_delay, [this] {
      is_woken_ = false;
      find_new_alerts();
    });
  });
}

// Alerts do not always become durable in the order of their numbers, so only a full scan is sure to find all. Behind
// a long backlog that is slow: then the newest are taken at once, and the full scan follows when it has waited long
// enough.
void AlertSender::find_new_alerts() {
  const Instant start = clock_.now().instant;
  const Sequence released_from = std::exchange(released_from_, newest_sequence);
  if (start >= next_full_scan_) {
    full_scan_.reset();
    scan({});
    const Instant end = clock_.now().instant;
    next_full_scan_ = end + pause_per_full_scan * (end - start);
  } else {
    scan(std::min(released_from, Sequence{newest_.value + 1}));
    full_scan_ = loop_->after(next_full_scan_ - start, [this] { find_new_alerts(); });
  }
  start_sends();
}

void AlertSender::scan(Sequence from, const Destination* until_full) {
  deliveries_.scan(from, [&](const Alert& alert, std::span<const Recipient* const> unserved) {
    newest_ = std::max(newest_, alert.number);
    for (const Recipient* const recipient : unserved) add(*recipient, alert);
    return !stopping_.stop_requested() && (until_full == nullptr || !until_full->left_from);
  });
}

// Harmless if the destination has the alert already.
void AlertSender::add(const Recipient& recipient, const Alert& alert) {
  const std::size_t repeat_hash = repeat_hash_of(alert, recipient);
  if (const auto gathering = gatherings_.find(repeat_hash); gathering != gatherings_.end()) {
    gathering->second.first_held = std::min(gathering->second.first_held, alert.number);
    return;
  }
  const auto [entry, is_new] = destinations_.try_emplace(identity_of(recipient));
  Destination& destination = entry->second;
  if (is_new) {
    destination.identity = entry->first;
    destination.is_webhook = recipient.is_webhook;
    destination.window = narrow_window;
    queue(destination);
  }
  if (!recipient.is_webhook || repeat_hash != 0) destination.window = wide_window;
  if (destination.left_from && alert.number >= *destination.left_from) return;
  const auto place = std::ranges::lower_bound(destination.waiting, alert.number, {}, &Waiting::number);
  if (place != destination.waiting.end() && place->number == alert.number) return;
  const bool shares_mail = repeat_hash == 0 && is_about_table(alert);
  destination.waiting.insert(place,
                             {alert.number, shares_mail ? std::hash<TableName>{}(*alert.table) : 0, repeat_hash});
  if (destination.waiting.size() > destination.window) {
    destination.left_from = destination.waiting.back().number;
    destination.waiting.pop_back();
  }
}

void AlertSender::queue(Destination& destination) {
  destination.pause.reset();
  Channel& channel = channel_of(destination);
  (destination.error.empty() ? channel.healthy : channel.failing).push_back(&destination);
}

void AlertSender::pause(Destination& destination, Duration duration) {
  destination.pause = loop_->after(duration, [this, &destination] {
    queue(destination);
    start_sends();
  });
}

void AlertSender::start_sends() {
  // A send may read more stored alerts, and so queue destinations of either channel.
  for (bool has_started = true; std::exchange(has_started, false);) {
    for (Channel* const channel : {&webhooks_, &mails_}) {
      const bool failing_may_go = !channel->failing.empty() && channel->open_failing < channel->max_open / 2;
      std::deque<Destination*>& destinations = failing_may_go ? channel->failing : channel->healthy;
      if (channel->open == channel->max_open || destinations.empty()) continue;
      Destination& destination = *destinations.front();
      destinations.pop_front();
      send_next(destination);
      has_started = true;
    }
  }
}

void AlertSender::send_next(Destination& destination) {
  if (destination.left_from && destination.waiting.size() < destination.window / 2)
    scan(*std::exchange(destination.left_from, std::nullopt), &destination);
  AlertMessage message = next_message(destination);
  if (message.alerts.empty()) {
    if (destination.left_from) return queue(destination);
    failures_.forget(destination.identity);
    destinations_.erase(destinations_.find(destination.identity));
    return;
  }
  if (!destination.is_webhook && is_about_table(message.alerts.front())) {
    const Duration left = end_of_gathering(message.alerts) - clock_.now().instant;
    if (left > Duration::zero()) return pause(destination, left);
  }
  send(destination, std::move(message));
}

// It has no alerts if the destination has no more.
AlertMessage AlertSender::next_message(Destination& destination) {
  AlertMessage message{.instance = deliveries_.recipients().instance};
  std::vector<Alert>& alerts = message.alerts;
  auto head = destination.waiting.end();
  while (alerts.empty()) {
    if (destination.waiting.empty()) return message;
    head = std::ranges::upper_bound(destination.waiting, destination.refused, {}, &Waiting::number);
    if (head == destination.waiting.end()) {
      head = destination.waiting.begin();
      destination.refused = {};
    }
    if (auto alert = deliveries_.find(head->number)) {
      alerts.push_back(std::move(*alert));
    } else {
      destination.waiting.erase(head);
    }
  }
  if (head->repeat_hash != 0) {
    alerts.clear();  // After a refusal, some of its repeats may stand before the head.
    for (const Waiting& waiting : destination.waiting) {
      if (waiting.repeat_hash != head->repeat_hash) continue;
      if (auto alert = deliveries_.find(waiting.number)) alerts.push_back(std::move(*alert));
    }
    message.has_repeats = alerts.size() > 1;
    return message;
  }
  if (destination.is_webhook || !is_about_table(alerts.front())) return message;

  std::set<std::string> jobs{alerts.front().job};
  for (auto next = head + 1; next != destination.waiting.end(); ++next) {
    if (next->table_hash != head->table_hash) continue;
    auto alert = deliveries_.find(next->number);
    if (!alert || alert->table != alerts.front().table) continue;
    if (alert->raised.instant > end_of_gathering(alerts)) break;
    // A job's second alert is news of another event, and must not overtake its first.
    if (jobs.insert(alert->job).second && alert->kind == alerts.front().kind) alerts.push_back(std::move(*alert));
  }
  return message;
}

void AlertSender::send(Destination& destination, AlertMessage message) {
  const Recipient* const found = deliveries_.recipient_of(message.shown(), destination.identity);
  TC_CHECK(found != nullptr);  // What waits is found anew with each configuration.
  const Recipient& recipient = *found;
  message.partition = deliveries_.partition_of(message.shown());
  if (const auto incident = incident_at(recipient, message)) {
    if (incident->is_resolved && resolved_incidents_.contains(incident->key))
      return note_served(destination, recipient, message);
    resolved_incidents_.erase(incident->key);
  }
  Channel& channel = channel_of(destination);
  ++channel.open;
  if (!destination.error.empty()) ++channel.open_failing;
  if (destination.is_webhook) {
    OutboundRequest request = webhook_for(message, recipient);
    destination.sending = http_.send(
        std::move(request), [this, &destination, recipient, message = std::move(message)](const OutboundReply& reply) {
          finish(destination, recipient, message, result_of(reply, recipient));
        });
    return;
  }
  // libcurl's SMTP blocks while it waits for the server's last word, so it cannot share the loop.
  destination.sending = std::make_shared<std::jthread>(
      [this, &destination, recipient, smtp = deliveries_.recipients().smtp, message = std::move(message)]() mutable {
        SendResult result = send_mail(smtp, mail_for(message, recipient.address), stopping_.get_token());
        loop_->post([this, &destination, recipient, message = std::move(message), result = std::move(result)] {
          finish(destination, recipient, message, result);
        });
      });
}

void AlertSender::finish(Destination& destination, const Recipient& recipient, const AlertMessage& message,
                         const SendResult& result) {
  destination.sending.reset();
  Channel& channel = channel_of(destination);
  --channel.open;
  if (!destination.error.empty()) --channel.open_failing;
  const Alert& alert = message.shown();
  const std::string name = recipient.is_webhook ? origin_of(recipient.address) : recipient.address;
  const std::string_view prefix = recipient.is_webhook ? "the webhook at " : "";
  const bool is_news = std::exchange(destination.error, result.error) != result.error;
  if (result.error.empty()) {
    if (is_news) spdlog::info("alerts reach {}{} again", prefix, name);
    failures_.forget(destination.identity);
    note_served(destination, recipient, message);
  } else {
    if (is_news) {
      spdlog::warn("alert-{} did not reach {}{}, and will be sent again: {}", alert.number, prefix, name,
                   result.described());
    }
    failures_.note(destination.identity,
                   {name, recipient.is_webhook, alert.number, alert.job, result.described(), clock_.now().wall});
    if (result.content_is_refused) destination.refused = alert.number;
    pause(destination, std::max(destination.backoff.next(), result.retry_after));
  }
  start_sends();
}

void AlertSender::note_served(Destination& destination, const Recipient& recipient, const AlertMessage& message) {
  deliveries_.note_served(message.alerts, destination.identity);
  std::erase_if(destination.waiting, [&](const Waiting& waiting) {
    return std::ranges::binary_search(message.alerts, waiting.number, {}, &Alert::number);
  });
  if (const auto incident = incident_at(recipient, message); incident && incident->is_resolved) {
    if (resolved_incidents_.size() == max_resolved_incidents) resolved_incidents_.clear();
    resolved_incidents_.insert(incident->key);
  }
  // More repeats than one message stands for would pile up if the rest had to wait too.
  if (recipient.gather != Duration::zero() && !destination.left_from)
    gather_repeats(destination, repeat_hash_of(message.shown(), recipient), recipient.gather);
  destination.backoff = {first_pause, longest_pause};
  queue(destination);
}

// This is in memory only. After a restart, the repeats in the store go at once, as one message.
void AlertSender::gather_repeats(Destination& destination, std::size_t repeat_hash, Duration duration) {
  Gathering& gathering = gatherings_[repeat_hash];
  std::erase_if(destination.waiting, [&](const Waiting& waiting) {
    if (waiting.repeat_hash == repeat_hash) gathering.first_held = std::min(gathering.first_held, waiting.number);
    return waiting.repeat_hash == repeat_hash;
  });
  gathering.end = loop_->after(duration, [this, repeat_hash] {
    const auto ended = gatherings_.extract(repeat_hash);
    released_from_ = std::min(released_from_, ended.mapped().first_held);
    if (released_from_ != newest_sequence) wake();
  });
}

}  // namespace tablecue
