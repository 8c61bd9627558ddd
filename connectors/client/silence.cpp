#include "connectors/client/silence.h"

#include <map>
#include <mutex>

namespace tablecue {
namespace {

using SteadyClock = std::chrono::steady_clock;

// However long a server was silent before, a new request gets this long.
constexpr Duration least_patience = std::chrono::seconds(1);

struct Silences {
  struct Server {
    std::size_t waiting{};
    SteadyClock::time_point since{};  // While any request waits.
    SteadyClock::duration earlier{};
  };

  std::mutex mutex;
  std::map<std::string, Server> servers;
  std::map<std::thread::id, std::pair<std::string, SteadyClock::time_point>> threads;
};

Silences& silences() {
  static Silences all;
  return all;
}

}  // namespace

AwaitedServer::AwaitedServer(std::string origin) : origin_(std::move(origin)) {
  const std::lock_guard lock(silences().mutex);
  Silences::Server& server = silences().servers[origin_];
  if (server.waiting++ == 0) server.since = SteadyClock::now();
  silences().threads[std::this_thread::get_id()] = {origin_, SteadyClock::now()};
}

AwaitedServer::~AwaitedServer() {
  const std::lock_guard lock(silences().mutex);
  silences().threads.erase(std::this_thread::get_id());
  Silences::Server& server = silences().servers.at(origin_);
  if (--server.waiting == 0) server.earlier += SteadyClock::now() - server.since;
}

void AwaitedServer::note_answer() const {
  const std::lock_guard lock(silences().mutex);
  Silences::Server& server = silences().servers.at(origin_);
  server.since = SteadyClock::now();
  server.earlier = {};
}

std::optional<std::string> silent_server_of(std::thread::id thread, Duration patience) {
  const std::lock_guard lock(silences().mutex);
  const auto found = silences().threads.find(thread);
  if (found == silences().threads.end()) return std::nullopt;
  const auto& [origin, asked_at] = found->second;
  const Silences::Server& server = silences().servers.at(origin);
  const auto now = SteadyClock::now();
  const bool is_silent = now - asked_at >= least_patience && server.earlier + (now - server.since) >= patience;
  return is_silent ? std::optional(origin) : std::nullopt;
}

}  // namespace tablecue
