#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "http/server/message.h"

namespace tablecue {

// The operators' requests that await their answer. When the journal gives none, a commit can be sent again, but one of
// these may have had its effect, and must not get the 503 that invites a repeat.
class OpenActs {
 public:
  // Returns what to respond with in its place.
  Respond watch(const Request& request, Respond respond);

  // Answers each with 504.
  void give_up();

 private:
  std::mutex mutex_;
  std::uint64_t last_number_{};
  std::map<std::uint64_t, Respond> open_;
  bool has_given_up_{};
};

}  // namespace tablecue
