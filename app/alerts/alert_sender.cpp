#include "app/alerts/alert_sender.h"

#include <algorithm>
#include <set>

#include <spdlog/spdlog.h>

#include "base/check.h"
#include "connectors/alerts/wording.h"

namespace tablecue {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_webhook_connections = 32;
constexpr std::size_t max_mail_connections = 4;
constexpr Duration longest_retry_after = 5min;

// How many alerts a destination holds in memory. For mail it is also the most jobs that one message stands for.
constexpr std::size_t webhook_window = 256;
constexpr std::size_t mail_window = 10'000;

// Alerts about a table share a mail while they follow each other this closely, for this long at most.
constexpr Duration gathering_gap = 2s;
constexpr Duration longest_gathering = 10s;

constexpr Duration scan_delay = 20ms;     // Makes one scan of a burst of wakes.
constexpr int pause_per_full_scan = 100;  // Times as long as it took.

// It follows from the stored alerts alone, so a resend stands for the same ones.
Instant end_of_gathering(const std::vector<Alert>& alerts) {
  return std::min(alerts.back().raised.instant + gathering_gap, alerts.front().raised.instant + longest_gathering);
}

SendResult result_of(const OutboundReply& reply) {
  if (reply.status >= 200 && reply.status < 300) return {};
  return {.error = reply.status == 0 ? reply.error : fmt::format("it answered {}", reply.status),
          .content_is_refused = reply.status == 400 || reply.status == 413 || reply.status == 422,
          .retry_after = std::min(retry_after(reply), std::chrono::floor<std::chrono::seconds>(longest_retry_after))};
}

}  // namespace

AlertSender::AlertSender(Journal& journal, const Clock& clock)
    : clock_(clock),
      deliveries_(journal, [loop = loop_](std::function<void()> task) { loop->post(std::move(task)); }),
      webhooks_{.max_open = max_webhook_connections},
      mails_{.max_open = max_mail_connections},
      thread_([this] { run(); }) {}

AlertSender::~AlertSender() {
  loop_->stop();
  stopping_.request_stop();
  thread_.join();
}

void AlertSender::run() try { loop_->run(); } catch (const std::exception& error) {
  fail_process(error.what());
}

void AlertSender::configure(std::shared_ptr<const Recipients> recipients) {
  loop_->post([this, recipients = std::move(recipients)] {
    deliveries_.set_recipients(recipients);
    // The new file may have mended what failed, so no destination waits out its pause.
    for (auto& [address, destination] : destinations_) {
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
  if (start >= next_full_scan_) {
    full_scan_.reset();
    scan({});
    const Instant end = clock_.now().instant;
    next_full_scan_ = end + pause_per_full_scan * (end - start);
  } else {
    scan(Sequence{newest_.value + 1});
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
  const auto [entry, is_new] = destinations_.try_emplace(recipient.address);
  Destination& destination = entry->second;
  if (is_new) {
    destination.address = recipient.address;
    destination.is_webhook = recipient.is_webhook;
    queue(destination);
  }
  if (destination.left_from && alert.number >= *destination.left_from) return;
  const auto place = std::ranges::lower_bound(destination.waiting, alert.number, {}, &Waiting::number);
  if (place != destination.waiting.end() && place->number == alert.number) return;
  destination.waiting.insert(place, {alert.number, is_about_table(alert) ? std::hash<TableName>{}(*alert.table) : 0});
  if (destination.waiting.size() > (destination.is_webhook ? webhook_window : mail_window)) {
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
  if (destination.left_from &&
      destination.waiting.size() < (destination.is_webhook ? webhook_window : mail_window) / 2) {
    scan(*std::exchange(destination.left_from, std::nullopt), &destination);
  }
  std::vector<Alert> alerts = next_message(destination);
  if (alerts.empty()) {
    if (destination.left_from) return queue(destination);
    destinations_.erase(destinations_.find(destination.address));
    return;
  }
  if (!destination.is_webhook && is_about_table(alerts.front())) {
    const Duration left = end_of_gathering(alerts) - clock_.now().instant;
    if (left > Duration::zero()) return pause(destination, left);
  }
  send(destination, std::move(alerts));
}

// The alerts that the destination's next message stands for; none if it has no more.
std::vector<Alert> AlertSender::next_message(Destination& destination) {
  std::vector<Alert> alerts;
  auto head = destination.waiting.end();
  while (alerts.empty()) {
    if (destination.waiting.empty()) return alerts;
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
  if (destination.is_webhook || !is_about_table(alerts.front())) return alerts;

  std::set<std::string> jobs{alerts.front().job};
  for (auto next = head + 1; next != destination.waiting.end(); ++next) {
    if (next->table_hash != head->table_hash) continue;
    auto alert = deliveries_.find(next->number);
    if (!alert || alert->table != alerts.front().table) continue;
    if (alert->raised.instant > end_of_gathering(alerts)) break;
    // A job's second alert is news of another event, and must not overtake its first.
    if (jobs.insert(alert->job).second && alert->kind == alerts.front().kind) alerts.push_back(std::move(*alert));
  }
  return alerts;
}

void AlertSender::send(Destination& destination, std::vector<Alert> alerts) {
  Channel& channel = channel_of(destination);
  ++channel.open;
  if (!destination.error.empty()) ++channel.open_failing;
  const Recipients& recipients = deliveries_.recipients();
  if (destination.is_webhook) {
    destination.sending = http_.send(
        webhook_for(alerts.front(), destination.address, recipients.instance),
        [this, &destination, alerts](const OutboundReply& reply) { finish(destination, alerts, result_of(reply)); });
    return;
  }
  // libcurl's SMTP blocks while it waits for the server's last word, so it cannot share the loop.
  Mail mail = mail_for(alerts, destination.address, recipients.instance);
  destination.sending = std::make_shared<std::jthread>(
      [this, &destination, smtp = recipients.smtp, mail = std::move(mail), alerts = std::move(alerts)]() mutable {
        SendResult result = send_mail(smtp, mail, stopping_.get_token());
        loop_->post([this, &destination, alerts = std::move(alerts), result = std::move(result)] {
          finish(destination, alerts, result);
        });
      });
}

void AlertSender::finish(Destination& destination, const std::vector<Alert>& alerts, const SendResult& result) {
  destination.sending.reset();
  Channel& channel = channel_of(destination);
  --channel.open;
  if (!destination.error.empty()) --channel.open_failing;
  if (std::exchange(destination.error, result.error) != result.error) {
    const std::string recipient =
        destination.is_webhook ? "the webhook at " + origin_of(destination.address) : destination.address;
    if (result.error.empty()) {
      spdlog::info("alerts reach {} again", recipient);
    } else {
      spdlog::warn("alert-{} did not reach {}, and will be sent again: {}", alerts.front().number, recipient,
                   result.error);
    }
  }
  if (result.error.empty()) {
    deliveries_.note_served(alerts, destination.address);
    std::erase_if(destination.waiting, [&](const Waiting& waiting) {
      return std::ranges::binary_search(alerts, waiting.number, {}, &Alert::number);
    });
    destination.backoff = {first_pause, longest_pause};
    queue(destination);
  } else {
    if (result.content_is_refused) destination.refused = alerts.front().number;
    pause(destination, std::max(destination.backoff.next(), result.retry_after));
  }
  start_sends();
}

}  // namespace tablecue
