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

// How many alerts a line holds in memory. For mail it is also the most jobs that one message stands for.
constexpr std::size_t webhook_window = 256;
constexpr std::size_t mail_window = 10'000;

// Alerts about a table share a mail while they follow each other this closely, for this long at most.
constexpr Duration gathering_gap = 2s;
constexpr Duration longest_gathering = 10s;

constexpr Duration look_delay = 20ms;    // Makes one look of a burst of wakes.
constexpr int rest_per_full_scan = 100;  // Times as long as it took.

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
    // The new file may have mended what failed, so no line waits out its pause.
    for (auto& [address, line] : lines_) {
      line.waiting.clear();
      line.left_from.reset();
      line.backoff = {first_pause, longest_pause};
      if (line.pause) queue(line);
    }
    next_full_scan_ = {};
    look();
  });
}

void AlertSender::wake() {
  if (is_woken_.exchange(true)) return;
  loop_->post([this] {
    next_look_ = loop_->after(look_delay, [this] {
      is_woken_ = false;
      look();
    });
  });
}

// Alerts do not always become durable in the order of their numbers, so only a full scan is sure to find all. Behind
// a long backlog that is slow: then the newest are taken at once, and the full scan follows when it has had its rest.
void AlertSender::look() {
  const Instant start = clock_.now().instant;
  if (start >= next_full_scan_) {
    full_scan_.reset();
    scan({});
    const Instant end = clock_.now().instant;
    next_full_scan_ = end + rest_per_full_scan * (end - start);
  } else {
    scan(Sequence{newest_.value + 1});
    full_scan_ = loop_->after(next_full_scan_ - start, [this] { look(); });
  }
  give_turns();
}

void AlertSender::scan(Sequence from, const Line* until_full) {
  deliveries_.scan(from, [&](const Alert& alert, std::span<const Recipient* const> unserved) {
    newest_ = std::max(newest_, alert.number);
    for (const Recipient* const recipient : unserved) add(*recipient, alert);
    return !stopping_.stop_requested() && (until_full == nullptr || !until_full->left_from);
  });
}

// Harmless if the line has the alert already.
void AlertSender::add(const Recipient& recipient, const Alert& alert) {
  const auto [entry, is_new] = lines_.try_emplace(recipient.address);
  Line& line = entry->second;
  if (is_new) {
    line.address = recipient.address;
    line.is_webhook = recipient.is_webhook;
    queue(line);
  }
  if (line.left_from && alert.number >= *line.left_from) return;
  const auto place = std::ranges::lower_bound(line.waiting, alert.number, {}, &Waiting::number);
  if (place != line.waiting.end() && place->number == alert.number) return;
  line.waiting.insert(place, {alert.number, is_about_table(alert) ? std::hash<TableName>{}(*alert.table) : 0});
  if (line.waiting.size() > (line.is_webhook ? webhook_window : mail_window)) {
    line.left_from = line.waiting.back().number;
    line.waiting.pop_back();
  }
}

void AlertSender::queue(Line& line) {
  line.pause.reset();
  Channel& channel = channel_of(line);
  (line.error.empty() ? channel.sound : channel.failing).push_back(&line);
}

void AlertSender::pause(Line& line, Duration duration) {
  line.pause = loop_->after(duration, [this, &line] {
    queue(line);
    give_turns();
  });
}

void AlertSender::give_turns() {
  // A turn may read on in the ledger, and so queue lines of either channel.
  for (bool has_given = true; std::exchange(has_given, false);) {
    for (Channel* const channel : {&webhooks_, &mails_}) {
      const bool failing_may_go = !channel->failing.empty() && channel->open_failing < channel->max_open / 2;
      std::deque<Line*>& lines = failing_may_go ? channel->failing : channel->sound;
      if (channel->open == channel->max_open || lines.empty()) continue;
      Line& line = *lines.front();
      lines.pop_front();
      take_turn(line);
      has_given = true;
    }
  }
}

void AlertSender::take_turn(Line& line) {
  if (line.left_from && line.waiting.size() < (line.is_webhook ? webhook_window : mail_window) / 2) {
    scan(*std::exchange(line.left_from, std::nullopt), &line);
  }
  std::vector<Alert> alerts = next_message(line);
  if (alerts.empty()) {
    if (line.left_from) return queue(line);
    lines_.erase(lines_.find(line.address));
    return;
  }
  if (!line.is_webhook && is_about_table(alerts.front())) {
    const Duration left = end_of_gathering(alerts) - clock_.now().instant;
    if (left > Duration::zero()) return pause(line, left);
  }
  send(line, std::move(alerts));
}

// The alerts that the line's next message stands for; none if it has no more.
std::vector<Alert> AlertSender::next_message(Line& line) {
  std::vector<Alert> alerts;
  auto head = line.waiting.end();
  while (alerts.empty()) {
    if (line.waiting.empty()) return alerts;
    head = std::ranges::upper_bound(line.waiting, line.refused, {}, &Waiting::number);
    if (head == line.waiting.end()) {
      head = line.waiting.begin();
      line.refused = {};
    }
    if (auto alert = deliveries_.find(head->number)) {
      alerts.push_back(std::move(*alert));
    } else {
      line.waiting.erase(head);
    }
  }
  if (line.is_webhook || !is_about_table(alerts.front())) return alerts;

  std::set<std::string> jobs{alerts.front().job};
  for (auto next = head + 1; next != line.waiting.end(); ++next) {
    if (next->table_hash != head->table_hash) continue;
    auto alert = deliveries_.find(next->number);
    if (!alert || alert->table != alerts.front().table) continue;
    if (alert->raised.instant > end_of_gathering(alerts)) break;
    // A job's second alert is news of another event, and must not overtake its first.
    if (jobs.insert(alert->job).second && alert->kind == alerts.front().kind) alerts.push_back(std::move(*alert));
  }
  return alerts;
}

void AlertSender::send(Line& line, std::vector<Alert> alerts) {
  Channel& channel = channel_of(line);
  ++channel.open;
  if (!line.error.empty()) ++channel.open_failing;
  const Recipients& recipients = deliveries_.recipients();
  if (line.is_webhook) {
    line.sending =
        http_.send(webhook_for(alerts.front(), line.address, recipients.instance),
                   [this, &line, alerts](const OutboundReply& reply) { finish(line, alerts, result_of(reply)); });
    return;
  }
  // libcurl's SMTP blocks while it waits for the server's last word, so it cannot share the loop.
  Mail mail = mail_for(alerts, line.address, recipients.instance);
  line.sending = std::make_shared<std::jthread>(
      [this, &line, smtp = recipients.smtp, mail = std::move(mail), alerts = std::move(alerts)]() mutable {
        SendResult result = send_mail(smtp, mail, stopping_.get_token());
        loop_->post(
            [this, &line, alerts = std::move(alerts), result = std::move(result)] { finish(line, alerts, result); });
      });
}

void AlertSender::finish(Line& line, const std::vector<Alert>& alerts, const SendResult& result) {
  line.sending.reset();
  Channel& channel = channel_of(line);
  --channel.open;
  if (!line.error.empty()) --channel.open_failing;
  if (std::exchange(line.error, result.error) != result.error) {
    const std::string recipient = line.is_webhook ? "the webhook at " + origin_of(line.address) : line.address;
    if (result.error.empty()) {
      spdlog::info("alerts reach {} again", recipient);
    } else {
      spdlog::warn("alert-{} did not reach {}, and will be sent again: {}", alerts.front().number, recipient,
                   result.error);
    }
  }
  if (result.error.empty()) {
    deliveries_.note_served(alerts, line.address);
    std::erase_if(line.waiting, [&](const Waiting& waiting) {
      return std::ranges::binary_search(alerts, waiting.number, {}, &Alert::number);
    });
    line.backoff = {first_pause, longest_pause};
    queue(line);
  } else {
    if (result.content_is_refused) line.refused = alerts.front().number;
    pause(line, std::max(line.backoff.next(), result.retry_after));
  }
  give_turns();
}

}  // namespace tablecue
