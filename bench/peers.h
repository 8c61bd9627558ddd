#pragma once

#include "bench/child.h"
#include "bench/compare.h"
#include "bench/load.h"

// The other systems, started by the scripts in bench/peers. Each is ready once it is made.
namespace tablecue::bench {

// Throws unless loopback is the only network, so that no peer can call home or be reached with its open settings.
void require_loopback_only();

// A script from bench/peers, which gets the peers' folder, a new one of its own, a free port and then `arguments`.
class PeerServer {
 public:
  PeerServer(const CompareOptions& options, std::string_view script, const std::vector<std::string>& arguments,
             int stop_signal);

  const Endpoint& endpoint() const { return endpoint_; }
  const std::filesystem::path& folder() const { return folder_.path(); }

  // Until the script has made the file `ready` in its folder.
  void wait_until_ready();

  // Runs `measure`, and then stops the peer until the next call, lest its polling and backlog slow the other side.
  double awake_for(const std::function<double()>& measure);

 private:
  Scratch folder_;
  Endpoint endpoint_;
  std::optional<Child> process_;
};

class Postgres {
 public:
  explicit Postgres(const CompareOptions& options);

  const std::string& port() const { return server_.endpoint().port; }
  double rows_per_second(std::size_t rows_a_transaction);

 private:
  const CompareOptions& options_;
  PeerServer server_;
};

}  // namespace tablecue::bench
