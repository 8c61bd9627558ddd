#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

#include "actors/scheduler/scheduler.h"

namespace tablecue {

// A thread that sweeps out history from time to time.
class RetentionThread {
 public:
  RetentionThread(Context& context, Scheduler& scheduler, std::string data_dir, Duration retention);

  void set_retention(Duration retention);

 private:
  void run(const std::stop_token& stop);
  void sweep(Duration retention, const std::stop_token& stop);

  Context& context_;
  Scheduler& scheduler_;
  std::string data_dir_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  Duration retention_;
  std::set<std::string> holders_;  // As the last sweep found them.
  std::jthread thread_;
};

}  // namespace tablecue
