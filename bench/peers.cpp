#include "bench/peers.h"

#include <fmt/core.h>
#include <ifaddrs.h>
#include <net/if.h>

#include "bench/measures.h"
#include "bench/progress.h"

namespace tablecue::bench {
namespace {

std::string script_path(std::string_view name) { return beside_this_program(fmt::format("bench-peers/{}", name)); }

}  // namespace

void require_loopback_only() {
  ifaddrs* first = nullptr;
  checked(getifaddrs(&first), "getifaddrs");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, freeifaddrs);
  for (const ifaddrs* interface = first; interface != nullptr; interface = interface->ifa_next) {
    if ((interface->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP) {
      throw std::runtime_error(
          fmt::format("peers run only where loopback is the one network, and {} is up. Use scripts/bench --peers DIR.",
                      interface->ifa_name));
    }
  }
}

PeerServer::PeerServer(const CompareOptions& options, std::string_view script,
                       const std::vector<std::string>& arguments, int stop_signal)
    : folder_(options.data_dir), endpoint_{"127.0.0.1", std::to_string(port_of(listen_on_loopback(0)))} {
  show_progress(fmt::format("starting {}", script));
  Program program{
      .arguments = {script_path(script), std::filesystem::absolute(options.peers), folder(), endpoint_.port},
      .log = folder() / "log",
      .stop_signal = stop_signal};
  program.arguments.insert(program.arguments.end(), arguments.begin(), arguments.end());
  process_.emplace(std::move(program));
}

void PeerServer::wait_until_ready() {
  process_->wait_until_ready(std::chrono::milliseconds(100), [&] { return exists(folder() / "ready"); });
}

double PeerServer::awake_for(const std::function<double()>& measure) {
  process_->signal_with_descendants(SIGCONT);
  const double figure = measure();
  process_->signal_with_descendants(SIGSTOP);
  return figure;
}

// SIGQUIT is its immediate shutdown, which still frees its shared memory.
Postgres::Postgres(const CompareOptions& options) : options_(options), server_(options, "postgres", {}, SIGQUIT) {
  server_.wait_until_ready();
}

double Postgres::rows_per_second(std::size_t rows_a_transaction) {
  Child pgbench({.arguments = {script_path("pgbench"), std::filesystem::absolute(options_.peers), port(),
                               std::to_string(rows_a_transaction), std::to_string(usual_connections),
                               fmt::format("{:.0f}", std::ceil(options_.seconds))},
                 .log = server_.folder() / "pgbench.log",
                 .stop_signal = SIGKILL});
  pgbench.wait_for_success();
  return number_after(pgbench.log(), "\ntps =") * static_cast<double>(rows_a_transaction);
}

}  // namespace tablecue::bench
