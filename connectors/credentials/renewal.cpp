#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <unordered_map>

#include "connectors/credentials/credential.h"
#include "connectors/stores/fault.h"

namespace tablecue {
namespace {

using SteadyClock = std::chrono::steady_clock;
using namespace std::chrono_literals;

// A credential is renewed when half its life is left, or this much if that is later.
constexpr Duration longest_lead = 5min;
constexpr Duration life_unless_told = 15min;
constexpr Duration longest_life = 24h;
// Between two requests for one credential, so that a thousand tables that fail do not make a thousand.
constexpr Duration rest_after_failure = 1s;
constexpr Duration rest_after_refusal = 2s;
constexpr std::size_t least_swept = 1000;

struct Renewal {
  SharedCredential credential{};
  SteadyClock::time_point renew_at{};
  SteadyClock::time_point expires_at{};
  SteadyClock::time_point replaceable_at{};  // When a refusal is reason enough for another.
  std::optional<ReadFault> fault{};          // Of the last request, until `renew_at`.
  bool is_under_way{};

  void take(Credential fetched) {
    const auto now = SteadyClock::now();
    const Duration life = life_of(fetched, std::chrono::floor<Duration>(std::chrono::system_clock::now()));
    // One that seems to have expired is tried all the same, since the two clocks may differ.
    renew_at = now + (life > 0s ? life - std::min(life / 2, longest_lead) : rest_after_failure);
    expires_at = std::max(renew_at, now + life);
    if (!credential || *credential != fetched) credential = std::make_shared<const Credential>(std::move(fetched));
  }
};

struct Renewals {
  std::mutex mutex;
  std::condition_variable_any has_ended;
  std::unordered_map<std::string, std::shared_ptr<Renewal>> all;
  std::size_t sweep_at{least_swept};

  std::shared_ptr<Renewal> find(const std::string& key) {
    if (all.size() >= sweep_at) {
      const auto now = SteadyClock::now();
      std::erase_if(all,
                    [&](const auto& item) { return item.second.use_count() == 1 && item.second->expires_at < now; });
      sweep_at = std::max(least_swept, 2 * all.size());
    }
    std::shared_ptr<Renewal>& renewal = all[key];
    return renewal ? renewal : renewal = std::make_shared<Renewal>();
  }
};

}  // namespace

Duration life_of(const Credential& credential, WallTime now) {
  return credential.expires ? std::clamp(*credential.expires, now, now + longest_life) - now : life_unless_told;
}

SharedCredential renewed(const std::string& key, const SharedCredential& refused, const std::stop_token& stop,
                         const std::function<Credential()>& fetch) {
  static Renewals renewals;
  std::unique_lock lock(renewals.mutex);
  const std::shared_ptr<Renewal> held = renewals.find(key);
  Renewal& renewal = *held;
  const bool is_replaced = refused && refused == renewal.credential && SteadyClock::now() >= renewal.replaceable_at;
  if (is_replaced) {
    renewal.renew_at = renewal.expires_at = SteadyClock::now();
    renewal.replaceable_at = SteadyClock::now() + rest_after_refusal;
  }
  const auto is_good = [&] { return SteadyClock::now() < renewal.expires_at; };
  renewals.has_ended.wait(lock, stop, [&] { return !renewal.is_under_way || is_good(); });
  throw_if_stopped(stop);
  if (!renewal.is_under_way && SteadyClock::now() >= renewal.renew_at) {
    renewal.is_under_way = true;
    lock.unlock();
    std::optional<Credential> fetched;
    std::optional<ReadFault> fault;
    try {
      fetched = fetch();
    } catch (const ReadFault& found) {
      fault = found;
    } catch (const std::exception& error) {
      fault = ReadFault::failing(error.what());
    }
    lock.lock();
    renewal.is_under_way = false;
    renewals.has_ended.notify_all();
    throw_if_stopped(stop);  // That is no fault of the others, one of whom takes over.
    renewal.fault = fault;
    if (fetched) renewal.take(*std::move(fetched));
    if (fault) renewal.renew_at = SteadyClock::now() + rest_after_failure;
  }
  if (renewal.fault && !is_good()) throw ReadFault(*renewal.fault);
  return renewal.credential;
}

}  // namespace tablecue
