#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <thread>

#include "base/backoff.h"
#include "connectors/alerts/mail.h"
#include "connectors/client/http_client.h"
#include "storage/queries/deliveries.h"

namespace tablecue {

// The thread that sends alerts. Each recipient has a line of its own, which sends one message at a time, oldest first.
// Only the head of a line is in memory; the rest stays in the ledger.
class AlertSender {
 public:
  AlertSender(Journal& journal, const Clock& clock);
  // Abandons what is on its way, which stays owed.
  ~AlertSender();

  // Both are safe from any thread, and `configure` comes first.
  void configure(std::shared_ptr<const Recipients> recipients);
  void wake();

 private:
  static constexpr Duration first_pause = std::chrono::seconds(1);
  static constexpr Duration longest_pause = std::chrono::minutes(1);

  struct Waiting {
    Sequence number{};
    std::size_t table_hash{};  // 0 unless it can share a mail.
  };

  // From its first alert until it is erased, a line is in a queue of its channel, pausing or sending.
  struct Line {
    std::string address{};
    bool is_webhook{};
    std::vector<Waiting> waiting{};       // Sorted.
    std::optional<Sequence> left_from{};  // `waiting` had no room for those from here on.
    Sequence refused{};                   // Those after it go first, so that one refused alert holds up no others.
    std::string error{};                  // Of the last attempt.
    Backoff backoff{first_pause, longest_pause};
    Pending pause{};
    Pending sending{};
  };

  // The connections of one kind. Lines that are failing get half at most, so they never hold up the others.
  struct Channel {
    std::size_t max_open{};
    std::size_t open{};
    std::size_t open_failing{};
    std::deque<Line*> sound{};
    std::deque<Line*> failing{};
  };

  void run();
  void look();
  void scan(Sequence from, const Line* until_full = nullptr);
  void add(const Recipient& recipient, const Alert& alert);

  Channel& channel_of(const Line& line) { return line.is_webhook ? webhooks_ : mails_; }
  void queue(Line& line);
  void pause(Line& line, Duration duration);
  void give_turns();
  void take_turn(Line& line);
  std::vector<Alert> next_message(Line& line);
  void send(Line& line, std::vector<Alert> alerts);
  void finish(Line& line, const std::vector<Alert>& alerts, const SendResult& result);

  const Clock& clock_;
  std::shared_ptr<EventLoop> loop_{std::make_shared<EventLoop>()};  // Shared with the journal's callbacks.
  HttpClient http_{*loop_};
  Deliveries deliveries_;
  std::stop_source stopping_;
  std::map<std::string, Line> lines_;
  Channel webhooks_;
  Channel mails_;

  std::atomic<bool> is_woken_{};
  Sequence newest_;
  Instant next_full_scan_;
  Pending next_look_;
  Pending full_scan_;
  std::thread thread_;
};

}  // namespace tablecue
