// One process of the daemon: its socket, its data directory and its signals, and whether it leads.

#include "app/daemon/daemon.h"

#include <csignal>
#include <future>

#include <spdlog/spdlog.h>

#include "app/daemon/configuration.h"
#include "app/daemon/init.h"
#include "app/daemon/leader.h"
#include "app/daemon/process.h"
#include "app/daemon/reload_signal.h"
#include "app/daemon/restart.h"
#include "http/api/api.h"
#include "http/api/open_acts.h"
#include "storage/records/keys.h"

namespace tablecue {
namespace {

// For a follower that is in the middle of a snapshot, or waits for the database. To cut it short loses nothing.
constexpr auto longest_wait_for_member = std::chrono::seconds(2);

// Another node may have gone on without it.
void leave_shared_journal(const DataDirectory& directory, Database& database) {
  if (!is_replica(database)) return;
  if (is_partial_replica(database)) {
    throw StorageError(fmt::format("{} holds only a part of a journal in PostgreSQL. Set journal.postgres again.",
                                   directory.path().string()));
  }
  if (!directory.restore_note()) directory.set_restore_note("the data directory was a copy of a journal in PostgreSQL");
  Batch batch = leave_cluster();
  batch.erase(keys::sources());  // The definitions may have changed since.
  database.write(std::array{std::move(batch)}, database.mark().sequence, database.mark().moment);
}

class Daemon {
 public:
  Daemon(const ConfigSource& source, const ServeOptions& options, std::optional<int> socket)
      : source_(source),
        options_(options),
        was_restarted_(socket.has_value()),
        config_(secrets_.load_for_start(source, store_.reuse_at_start())),
        settings_(settings_of(config_)),
        authority_(config_.tokens),
        directory_(store_.open_directory(config_.data_dir)),
        server_(
            config_.listen, config_.limits, std::bind_front(&Daemon::handle, this),
            [this](Request& request) { return authority_.admit(request, access_to); }, load_identity_and_warn(config_),
            socket),
        database_(store_.open_database()) {
    if (settings_.journal.postgres.empty()) {
      leave_shared_journal(directory_, database_);
      serving_ = (leader_ = start_leader(node(), std::exchange(config_, {}))).get();
      return_free_memory();
    } else {
      member_.emplace(config_, directory_, database_, std::bind_front(&Daemon::step_down, this));
    }
  }

  void run() {
    if (member_) membership_ = std::async(std::launch::async, &Daemon::take_part, this);
    {
      const SignalListener signals(std::bind_front(&Daemon::on_signal, this));
      const std::string& host = settings_.listen.host;
      spdlog::info("listening on {}://{}:{}", settings_.tls.certificate.empty() ? "http" : "https",
                   host.find(':') == std::string::npos ? host : "[" + host + "]", server_.port());
      server_.run();
    }
    if (is_deposed_) {
      if (is_stopping_) exit_at_once();
      await_log();
      restart(server_.kept_socket());
    }
    draining_ = {};
    stop_member_.request_stop();
    {
      const std::lock_guard lock(mutex_);
      leader_.reset();
    }
    if (!member_) return;
    member_->release_lease();
    if (membership_.wait_for(longest_wait_for_member) != std::future_status::ready) exit_at_once();
    membership_.get();
  }

 private:
  Node node() {
    return {source_,    options_,  secrets_,
            authority_, server_,   store_,
            directory_, database_, member_ ? &*member_ : nullptr,
            started_at_};
  }

  void handle(Request request, Respond respond) {
    Leader* const leader = serving_;
    if (leader == nullptr) return respond(follower_response(request, follower_vitals()));
    if (member_) respond = open_acts_.watch(request, std::move(respond));
    leader->handle(std::move(request), std::move(respond));
  }

  Vitals follower_vitals() const {
    return {.started_at = started_at_,
            .free_disk_bytes = directory_.free_bytes(),
            .min_free_disk_bytes = settings_.limits.min_free_disk_bytes,
            .last_reload_failed = last_reload_failed_,
            .http_errors = server_.errors(),
            .cluster = member_->status()};
  }

  // What it throws ends the daemon.
  void take_part() try {
    const std::stop_token stop = stop_member_.get_token();
    spdlog::info("following the journal in PostgreSQL; the data directory is {}", settings_.data_dir);
    if (!member_->follow(!was_restarted_, stop) || is_stopping_) return;
    spdlog::info("this node has the lease, and takes over");
    std::unique_ptr<Leader> leader = start_leader(node(), newest_config());
    return_free_memory();
    {
      const std::lock_guard lock(mutex_);
      if (stop.stop_requested()) return;
      serving_ = (leader_ = std::move(leader)).get();
    }
    member_->keep_house(
        [this](const CommandReport& report) {
          const std::lock_guard lock(mutex_);
          if (leader_) leader_->take_report(report);
        },
        stop);
  } catch (const std::exception&) {
    is_stopping_ = true;
    server_.stop();
    throw;
  }

  // A follower may have waited for months.
  Config newest_config() {
    try {
      reload_as_follower();
    } catch (const Refusal& refusal) {
      spdlog::error("{}", refusal.what());
    }
    const std::lock_guard lock(mutex_);
    return std::exchange(config_, {});
  }

  std::string reload_as_follower() try {
    Config config = secrets_.load_for_start(source_, NodeStore::reuse());
    require_same_settings(config, settings_, source_);
    server_.set_identity(load_identity_and_warn(config));
    authority_.replace(config.tokens);
    last_reload_failed_ = false;
    const std::lock_guard lock(mutex_);
    config_ = std::move(config);
    return "reloaded the tokens and the certificate. This node is a follower: reload the leader for tables and jobs";
  } catch (const ConfigError& error) {
    last_reload_failed_ = true;
    throw refused_reload(error);
  }

  void step_down(const std::string& cause) {
    is_deposed_ = true;
    spdlog::error("this node leads no longer{}: {}", is_stopping_ ? "" : ", and starts afresh as a follower", cause);
    if (is_stopping_) exit_at_once();
    open_acts_.give_up();
    server_.give_up(error_response(503, "this node has lost its lease, or PostgreSQL is away. Send this again."));
  }

  void on_signal(int signal) {
    Leader* const leader = serving_;
    if (signal == SIGHUP) {
      if (leader != nullptr) return leader->reload_on_signal();
      return answer_reload_signal([this] { return reload_as_follower(); });
    }
    // With other nodes, a command that is stored as starting but not launched would be unknown to the next leader.
    const bool drains = leader != nullptr && (member_ || options_.drain > Duration::zero());
    if (std::exchange(has_had_signal_, true)) {
      draining_.request_stop();
    } else if (is_stopping_ = true; drains) {
      draining_ = std::jthread([this, leader](const std::stop_token& stop) {
        if (options_.drain > Duration::zero())
          spdlog::info("stopping once running commands have ended, or in {}", format_duration(options_.drain));
        stop_serving(leader->drain(options_.drain, stop) > 0);
      });
    } else {
      stop_serving(leader != nullptr);
    }
  }

  void stop_serving(bool may_have_commands) {
    spdlog::info("stopping{}", may_have_commands ? "; running commands go on, and the next start adopts them" : "");
    if (Leader* const leader = serving_) leader->cut_background_work_short();
    server_.stop();
  }

  const ConfigSource& source_;
  const ServeOptions& options_;
  bool was_restarted_;
  WallTime started_at_{std::chrono::floor<Duration>(std::chrono::system_clock::now())};
  Secrets secrets_;
  NodeStore store_{options_.env};
  Config config_;  // Until it leads.
  Config settings_;
  Authority authority_;
  DataDirectory& directory_;
  Server server_;
  Database& database_;
  OpenActs open_acts_;

  std::atomic<bool> is_stopping_{};
  std::atomic<bool> is_deposed_{};
  std::atomic<bool> last_reload_failed_{};
  bool has_had_signal_{};
  std::optional<Member> member_;

  std::mutex mutex_;
  std::unique_ptr<Leader> leader_;
  std::atomic<Leader*> serving_{};  // For the server and the signals, which end before it does.
  std::stop_source stop_member_;
  std::future<void> membership_;
  std::jthread draining_;
};

}  // namespace

void serve(const ConfigSource& source, const ServeOptions& options) {
  fork_under_init_if_first();
  const std::optional<int> socket = resume_after_restart();
  const DaemonProcess process;
  Daemon(source, options, socket).run();
}

}  // namespace tablecue
