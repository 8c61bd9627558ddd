#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>

#include "base/time.h"
#include "storage/replica/replica.h"

namespace tablecue {

// Renews the lease, and tells when it is lost. A process holds it once.
class LeaseKeeper {
 public:
  // `on_lost` is called at most once, with the cause.
  LeaseKeeper(std::unique_ptr<SharedLog> log, Duration length, const Replica& replica,
              std::function<void(const std::string&)> on_lost);

  // `asked_at` is the time_since_boot before the lease was asked for, so it ends here before it does in the database.
  void keep(Term term, Duration asked_at);

  // From now on it is lost too if the log loses the replica's last row, or gets another restore note than this.
  void watch_for_lost_writes(std::string known_note);

  void lose(const std::string& cause);

  // Lets another node take over at once. Nothing may be started afterwards.
  void release();

  Duration time_left() const;

 private:
  void renew_often(const std::stop_token& stop);
  void renew();
  void watch(const std::stop_token& stop);
  void set_end(Duration end);

  std::unique_ptr<SharedLog> log_;
  Duration length_;
  const Replica& replica_;
  std::function<void(const std::string&)> on_lost_;

  mutable std::mutex mutex_;
  Term term_;
  Duration end_{};
  bool is_over_{};
  std::optional<std::string> known_note_;
  std::string last_error_;

  // Apart, since a renewal may hang.
  std::jthread renewer_;
  std::jthread watcher_;
};

}  // namespace tablecue
