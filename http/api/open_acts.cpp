#include "http/api/open_acts.h"

#include "http/api/api.h"

namespace tablecue {

Respond OpenActs::watch(const Request& request, Respond respond) {
  if (const Access access = access_to(request); access != Access::operate) return respond;
  const std::lock_guard lock(mutex_);
  if (has_given_up_) throw Refusal(Refusal::Kind::unavailable, "this node leads no longer. Send this again.");
  open_.emplace(++last_number_, std::move(respond));
  // A route that throws drops this without a call.
  const auto forget = [this, number = last_number_](void*) {
    std::unique_lock held(mutex_);
    const auto dropped = open_.extract(number);
    held.unlock();
  };
  return [this, number = last_number_, owner = std::shared_ptr<void>(nullptr, forget)](Response response) {
    std::unique_lock held(mutex_);
    const auto open = open_.extract(number);
    held.unlock();
    if (open) open.mapped()(std::move(response));
  };
}

void OpenActs::give_up() {
  const std::lock_guard lock(mutex_);
  has_given_up_ = true;
  for (const auto& [number, respond] : std::exchange(open_, {})) {
    respond(error_response(504,
                           "this node lost its lease before the journal answered, so the request may or may not have "
                           "had its effect. `tablecue audit` tells, once a node leads again."));
  }
}

}  // namespace tablecue
