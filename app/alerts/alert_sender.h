#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <thread>
#include <unordered_set>

#include "app/alerts/delivery_failures.h"
#include "base/backoff.h"
#include "connectors/alerts/wording.h"
#include "connectors/client/http_client.h"
#include "storage/queries/deliveries.h"
#include "storage/records/scan.h"

namespace tablecue {

// The thread that sends alerts. Each recipient gets one message at a time, oldest first. Only its oldest alerts are
// in memory; the rest stay in the store.
class AlertSender {
 public:
  AlertSender(Journal& journal, const Clock& clock, DeliveryFailures& failures);
  // Abandons what is on its way, which a later sender sends again.
  ~AlertSender();

  // Both are safe from any thread, and `configure` comes first.
  void configure(std::shared_ptr<const Recipients> recipients);
  void wake();

 private:
  static constexpr Duration first_pause = std::chrono::seconds(1);
  static constexpr Duration longest_pause = std::chrono::minutes(1);

  struct Waiting {
    Sequence number{};
    std::size_t table_hash{};   // 0 unless it can share a mail with other jobs' alerts.
    std::size_t repeat_hash{};  // 0 unless repeats are gathered. It differs from one recipient to the next.
  };

  // The time after a message, during which its repeats stay in the store.
  struct Gathering {
    Sequence first_held{newest_sequence};
    Pending end{};
  };

  // From its first alert until it is erased, a destination is in a queue of its channel, pausing or sending.
  struct Destination {
    std::string identity{};
    bool is_webhook{};
    std::size_t window{};                 // How many may be in `waiting`.
    std::vector<Waiting> waiting{};       // Sorted.
    std::optional<Sequence> left_from{};  // `waiting` had no room for those from here on.
    Sequence refused{};                   // Those after it go first, so that one refused alert holds up no others.
    std::string error{};                  // Of the last attempt.
    Backoff backoff{first_pause, longest_pause};
    Pending pause{};
    Pending sending{};
  };

  // The connections of one kind. Destinations that are failing get half at most, so they never hold up the others.
  struct Channel {
    std::size_t max_open{};
    std::size_t open{};
    std::size_t open_failing{};
    std::deque<Destination*> healthy{};
    std::deque<Destination*> failing{};
  };

  void run();
  void find_new_alerts();
  void scan(Sequence from, const Destination* until_full = nullptr);
  void add(const Recipient& recipient, const Alert& alert);

  Channel& channel_of(const Destination& destination) { return destination.is_webhook ? webhooks_ : mails_; }
  void queue(Destination& destination);
  void pause(Destination& destination, Duration duration);
  void start_sends();
  void send_next(Destination& destination);
  AlertMessage next_message(Destination& destination);
  void send(Destination& destination, AlertMessage message);
  void finish(Destination& destination, const Recipient& recipient, const AlertMessage& message,
              const SendResult& result);
  void note_served(Destination& destination, const Recipient& recipient, const AlertMessage& message);
  void gather_repeats(Destination& destination, std::size_t repeat_hash, Duration duration);

  const Clock& clock_;
  DeliveryFailures& failures_;
  std::shared_ptr<EventLoop> loop_{std::make_shared<EventLoop>()};  // Shared with the journal's callbacks.
  HttpClient http_{*loop_};
  Deliveries deliveries_;
  std::stop_source stopping_;
  std::map<std::string, Destination> destinations_;
  Channel webhooks_;
  Channel mails_;
  std::unordered_map<std::size_t, Gathering> gatherings_;  // By repeat_hash.
  // Those in PagerDuty that are known not to be open, so that a job that goes on succeeding sends nothing.
  std::unordered_set<std::string> resolved_incidents_;

  std::atomic<bool> is_woken_{};
  Sequence newest_;
  Sequence released_from_{newest_sequence};  // The oldest repeat whose gathering has ended since the last scan.
  Instant next_full_scan_;
  Pending next_scan_;
  Pending full_scan_;
  std::thread thread_;
};

}  // namespace tablecue
