#include <fmt/core.h>

#include "base/text.h"
#include "base/time.h"
#include "bench/measures.h"
#include "bench/peers.h"
#include "bench/rows.h"

namespace tablecue::bench::rows {
namespace {

constexpr std::string_view no_peers = "give --peers DIR (see scripts/install-peers)";

// A peer's route for events. Each event is new.
class Events final : public RequestSource {
 public:
  using Body = std::string (*)(std::size_t number);

  Events(PeerServer& server, std::string_view path, std::string_view token, Body body)
      : server_(server), head_(post_head(server.endpoint(), path, token)), body_(body) {}

  void append_body(std::size_t /*connection*/, Time /*due*/, std::string& body) override { body += body_(++count_); }

  Time send_one() { return send({.connections = 1, .max_requests = 1}).began; }

  // Longer than the daemon's repeats, since a reply takes a good part of a second. The first load warms it up.
  Contender rate(std::string name, const CompareOptions& options) {
    const auto measure = [this, seconds = 2.5 * options.seconds] {
      return server_.awake_for(
          [&] { return send({.connections = usual_connections, .seconds = seconds}).requests_per_second(); });
    };
    measure();
    return {std::move(name), measure};
  }

 private:
  LoadResult send(const LoadPlan& plan) { return drive(poller_, server_.endpoint(), head_, *this, plan); }

  PeerServer& server_;
  std::string head_;
  Body body_;
  std::size_t count_{};
  Poller poller_;
};

std::string airflow_event(std::size_t number) {
  return fmt::format(R"({{"asset_id":1,"extra":{{"version":{}}}}})", number);
}

std::string prefect_event(std::size_t number) {
  return fmt::format(R"([{{"id":"00000000-0000-4000-8000-{:012x}","occurred":"{}","event":"table.commit",)"
                     R"("resource":{{"prefect.resource.id":"bench.t"}}}}])",
                     number, format_time(std::chrono::floor<Duration>(std::chrono::system_clock::now())));
}

Finding against(const CompareOptions& options, const Contender& peer, double times) {
  const auto sides = interleave(options, {{"tablecue", [&] { return daemon_rate(options); }}, peer});
  return {"one commit a request", "commits/s", sides[0], sides[1], at_least(times)};
}

}  // namespace

RowResult batch(const CompareOptions& options) {
  constexpr std::size_t size = 100;
  const std::string work = "100 commits a request";
  const Contender ours{"tablecue", [&] { return daemon_rate(options, {.traffic = {.batch = size}}); }};
  if (options.peers.empty()) {
    return {.findings = {{work, "commits/s", interleave(options, {ours})[0]}},
            .skipped = fmt::format("for PostgreSQL's side, {}", no_peers)};
  }
  Postgres database(options);
  const auto sides = interleave(options, {ours, {"PostgreSQL", [&] { return database.rows_per_second(size); }}});
  return {{{work, "commits/s", sides[0], sides[1], at_least(2)}}};
}

RowResult postgres(const CompareOptions& options) {
  if (options.peers.empty()) return {.skipped = std::string(no_peers)};
  Postgres database(options);
  return {{against(options, {"PostgreSQL", [&] { return database.rows_per_second(1); }}, 4)}};
}

RowResult airflow(const CompareOptions& options) {
  if (options.peers.empty()) return {.skipped = std::string(no_peers)};
  constexpr int workers = 4;  // As in bench/peers/airflow. Each is slow at its first task.
  Poller poller;
  Receiver receiver(poller, 0);
  const Postgres database(options);
  PeerServer server(options, "airflow",
                    {database.port(), beside_this_program("tablecue-bench-job"), std::to_string(receiver.port())},
                    SIGKILL);
  server.wait_until_ready();
  Events events(server, "/api/v2/assets/events", trimmed(read_text(server.folder() / "token")), airflow_event);

  // Random pauses keep the events out of step with the scheduler's loop.
  std::minstd_rand random;
  const auto start_millis = [&](int count) {
    Samples millis;
    for (int event = 0; event < count; ++event) {
      const Time sent = events.send_one();
      millis.add(in_millis(receiver.await_start() - sent));
      poller.run_for(span_of(std::uniform_real_distribution(0.5, 1.0)(random)));
    }
    return millis.percentile(50);
  };
  server.awake_for([&] { return start_millis(workers); });
  const int count = static_cast<int>(std::ceil(2.5 * options.seconds));
  // Before the load, whose backlog would delay these.
  const auto latency =
      interleave(options, {{"tablecue", [&] { return daemon_start_millis(options, TargetKind::command); }},
                           {"Airflow", [&] { return server.awake_for([&] { return start_millis(count); }); }}});
  return {{against(options, events.rate("Airflow", options), 100),
           {"commit to command, p50", "ms", latency[0], latency[1], at_most(1.0 / 20)}}};
}

RowResult prefect(const CompareOptions& options) {
  if (options.peers.empty()) return {.skipped = std::string(no_peers)};
  const Postgres database(options);
  PeerServer server(options, "prefect", {database.port()}, SIGKILL);
  server.wait_until_ready();
  Events events(server, "/api/events", "", prefect_event);
  return {{against(options, events.rate("Prefect", options), 100)}};
}

}  // namespace tablecue::bench::rows
