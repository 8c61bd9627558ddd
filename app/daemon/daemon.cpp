#include "app/daemon/daemon.h"

#include <csignal>

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <spdlog/spdlog.h>

#include "actors/runtime/caf_runtime.h"
#include "app/alerts/alert_service.h"
#include "app/config/load.h"
#include "app/daemon/poller.h"
#include "app/daemon/probes.h"
#include "app/daemon/process.h"
#include "app/daemon/retention_thread.h"
#include "app/daemon/security.h"
#include "app/daemon/simulate_request.h"
#include "app/daemon/system_clock.h"
#include "app/daemon/wait.h"
#include "connectors/targets/attempt_files.h"
#include "connectors/targets/descriptor_shares.h"
#include "connectors/targets/make_launcher.h"
#include "http/api/api.h"
#include "http/server/server.h"
#include "storage/log/group_journal.h"
#include "storage/maintenance/backup.h"
#include "storage/migration/migrate.h"

namespace tablecue {
namespace {

// Enough that a reload and a backup together leave one for queries.
constexpr std::size_t background_threads = 3;
constexpr Duration disk_check_interval = std::chrono::milliseconds(100);

Config without_tables_and_jobs(const Config& config) {
  return {.listen = config.listen,
          .data_dir = config.data_dir,
          .instance = config.instance,
          .limits = config.limits,
          .tls = config.tls};
}

std::shared_ptr<const TlsIdentity> load_identity_and_warn(const Config& config) {
  auto identity = load_identity(config);
  for (const std::string& warning : security_warnings(config, identity.get())) spdlog::warn("{}", warning);
  return identity;
}

Refusal refused_reload(const ConfigError& error) {
  return {Refusal::Kind::bad_input,
          fmt::format("{}\nThe reload is refused; the configuration in force stays.", error.what())};
}

DataDirectory& migrated(DataDirectory& directory) {
  migrate(directory);
  return directory;
}

Limits affordable(Limits limits) {
  limits.max_running_commands = affordable_commands(limits.max_running_commands);
  return limits;
}

class Daemon final : public Host {
 public:
  Daemon(const ConfigSource& source, const Config& config, Secrets& secrets, rocksdb::Env* env)
      : source_(source),
        fixed_(without_tables_and_jobs(config)),
        secrets_(secrets),
        authority_(config.tokens),
        directory_(config.data_dir),
        server_(
            config.listen, config.limits,
            [this](Request request, Respond respond) {
              handle_request(services_, std::move(request), std::move(respond));
            },
            [this](Request& request) { return authority_.admit(request, access_to); }, load_identity_and_warn(config)),
        database_(migrated(directory_), env),
        launcher_(make_launcher({config.data_dir, shim_path(), config.limits.max_log_bytes,
                                 [this](std::string_view value) { return secrets_.contains(value); }})),
        locations_(std::make_shared<const Locations>(config.tables, config.feeds)) {
    context_.reads = &poller_;
    context_.on_alerts = [this] { alerts_->wake(); };
    context_.on_step = [this](const Step& step) {
      job_index_.note(step.job);
      metrics_.note(step.effects);
    };
    job_index_.configure(config);
    Recovered recovered = recover(database_);
    recovered.launched_commands = remove_stale_attempts(config.data_dir, recovered.attempts_under_way());
    const auto restore_note = directory_.restore_note();
    wait_for([&](std::function<void()> done) {
      scheduler_.start(std::move(recovered), config, restore_note, std::move(done));
    });
    if (restore_note) {
      directory_.set_restore_note(std::nullopt);
      spdlog::warn("{}, so every job is paused and unfinished runs are unknown", *restore_note);
    }
    alerts_->configure(config);
    retention_thread_.emplace(context_, scheduler_, config.data_dir, config.retention);
    spdlog::info("loaded {}; the data directory is {}", summary_of(config), config.data_dir);
  }

  // Each part stops before those that it calls. What is cut short here is taken up by the next start, as after a crash.
  ~Daemon() override {
    stopping_.request_stop();
    background_.stop();
    background_.join();
    retention_thread_.reset();
    poller_.stop();
    alerts_->stop();
    runtime_->stop();
    launcher_.reset();
    journal_.close();
    replies_.stop();
    replies_.join();
  }

  void run() {
    const SignalListener signals([this](int signal) {
      if (signal == SIGHUP) {
        in_background([this] { reload_on_signal(); });
      } else {
        spdlog::info("stopping; running commands go on, and the next start adopts them");
        stopping_.request_stop();
        server_.stop();
      }
    });
    const std::string& host = fixed_.listen.host;
    spdlog::info("listening on {}://{}:{}", fixed_.tls.certificate.empty() ? "http" : "https",
                 host.find(':') == std::string::npos ? host : "[" + host + "]", server_.port());
    server_.run();
  }

  void in_background(std::function<void()> work) override { boost::asio::post(background_, std::move(work)); }

  void after_answer(std::function<void()> work) override { boost::asio::post(replies_, std::move(work)); }

  void require_disk_space() override {
    if (const Instant now = clock_.now().instant; now >= next_disk_check_) {
      next_disk_check_ = now + disk_check_interval;
      const bool is_low = directory_.free_bytes() < fixed_.limits.min_free_disk_bytes;
      if (std::exchange(disk_is_low_, is_low) != is_low) {
        spdlog::warn(is_low ? "the disk is nearly full: commits are refused" : "the disk has room again");
      }
    }
    if (disk_is_low_) {
      throw Refusal(Refusal::Kind::unavailable,
                    "the disk has less than limits.min_free_disk_mb free. Send this again later.");
    }
  }

  std::shared_ptr<const Locations> locations() const override {
    const std::lock_guard lock(locations_mutex_);
    return locations_;
  }

  FeedActivity& feed_activity() override { return feed_activity_; }

  Vitals vitals() const override {
    return {.started_at = started_at_,
            .free_disk_bytes = directory_.free_bytes(),
            .min_free_disk_bytes = fixed_.limits.min_free_disk_bytes,
            .last_reload_failed = last_reload_failed_};
  }

  std::string reload() override {
    const std::lock_guard one_at_a_time(reload_mutex_);
    try {
      std::string summary = apply_new_config();
      last_reload_failed_ = false;
      return summary;
    } catch (const Refusal&) {
      last_reload_failed_ = true;
      throw;
    }
  }

  void back_up(const std::filesystem::path& folder) override {
    const std::unique_lock lock(backup_mutex_, std::try_to_lock);
    if (!lock) throw Refusal(Refusal::Kind::conflict, "another backup is under way");
    try {
      tablecue::back_up(directory_, database_, folder);
    } catch (const StorageError& error) {
      throw Refusal(Refusal::Kind::conflict, fmt::format("the backup failed: {}", error.what()));
    }
    spdlog::info("backed up to {}", folder.string());
  }

  std::string simulate(const std::string& body) const override { return simulate_request(body, database_); }

  std::optional<std::string> output_of(const AttemptId& id) const override { return read_output(fixed_.data_dir, id); }

 private:
  std::string apply_new_config() {
    Config config = read_new_config();
    scheduler_.share_unchanged(config);
    const std::vector<std::string> warnings = check_new_tables(config);
    // The last step that can refuse.
    server_.set_identity(read_new_identity(config));
    authority_.replace(config.tokens);
    alerts_->configure(config);
    job_index_.configure(config);
    wait_for([&](std::function<void()> done) { scheduler_.reload(config, std::move(done)); });
    retention_thread_->set_retention(config.retention);
    auto locations = std::make_shared<const Locations>(config.tables, config.feeds);
    {
      const std::lock_guard lock(locations_mutex_);
      locations_.swap(locations);
    }
    std::string summary = "reloaded " + summary_of(config);
    spdlog::info("{}", summary);
    for (const std::string& warning : warnings) {
      spdlog::warn("{}", warning);
      summary += "\nwarning: " + warning;
    }
    return summary;
  }

  Config read_new_config() const try {
    Config config = secrets_.load(source_);
    for (const auto& [key, is_same] : {std::pair{"listen", config.listen == fixed_.listen},
                                       {"data_dir", config.data_dir == fixed_.data_dir},
                                       {"instance", config.instance == fixed_.instance},
                                       {"limits", config.limits == fixed_.limits}}) {
      if (!is_same) throw ConfigError(fmt::format("{}: a change to `{}` needs a restart.", source_.file.string(), key));
    }
    if (config.tls.certificate.empty() != fixed_.tls.certificate.empty()) {
      throw ConfigError(fmt::format("{}: switching `tls` on or off needs a restart.", source_.file.string()));
    }
    return config;
  } catch (const ConfigError& error) {
    throw refused_reload(error);
  }

  // Returns the warnings.
  std::vector<std::string> check_new_tables(const Config& config) const try {
    Findings findings =
        probe_tables(new_and_edited(config.tables, locations()->tables()), config, stopping_.get_token());
    if (stopping_.stop_requested()) throw Refusal(Refusal::Kind::unavailable, "the daemon is stopping");
    findings.refuse_mistakes(source_.file.string());
    return std::move(findings.warnings);
  } catch (const ConfigError& error) {
    throw refused_reload(error);
  }

  static std::shared_ptr<const TlsIdentity> read_new_identity(const Config& config) try {
    return load_identity_and_warn(config);
  } catch (const ConfigError& error) {
    throw refused_reload(error);
  }

  void reload_on_signal() try { reload(); } catch (const Refusal& refusal) {
    spdlog::error("{}", refusal.what());
  }

  ConfigSource source_;
  Config fixed_;  // The settings that a reload cannot change.
  Secrets& secrets_;
  Authority authority_;
  FeedActivity feed_activity_;
  JobIndex job_index_;
  Metrics metrics_;
  DataDirectory directory_;
  Server server_;
  Database database_;
  SystemClock clock_{database_.mark().moment};
  GroupJournal journal_{database_, clock_, return_free_memory};
  Context context_{journal_, clock_, {fixed_.instance, database_.secret()}};
  Poller poller_;
  std::unique_ptr<AlertService> alerts_{std::make_unique<AlertService>(journal_, clock_)};
  std::unique_ptr<Launcher> launcher_;
  std::unique_ptr<StoppableRuntime> runtime_{make_caf_runtime()};
  Scheduler scheduler_{context_, *runtime_, *launcher_, affordable(fixed_.limits)};
  Services services_{scheduler_, database_, clock_, *this, job_index_, metrics_, fixed_.instance, database_.secret()};
  std::optional<RetentionThread> retention_thread_;
  boost::asio::thread_pool replies_{1};
  boost::asio::thread_pool background_{background_threads};

  WallTime started_at_{clock_.now().wall};
  std::atomic<bool> last_reload_failed_{};
  std::mutex reload_mutex_;
  std::mutex backup_mutex_;
  mutable std::mutex locations_mutex_;
  std::shared_ptr<const Locations> locations_;
  std::stop_source stopping_;
  Instant next_disk_check_;
  bool disk_is_low_{};
};

}  // namespace

std::string summary_of(const Config& config) {
  const std::size_t tables = config.tables.size();
  const std::size_t jobs = config.jobs.size();
  return fmt::format("{} table{} and {} job{}", tables, tables == 1 ? "" : "s", jobs, jobs == 1 ? "" : "s");
}

void serve(const ConfigSource& source, rocksdb::Env* env) {
  const DaemonProcess process;
  Secrets secrets;
  Daemon daemon(source, secrets.load(source), secrets, env);
  return_free_memory();
  daemon.run();
}

}  // namespace tablecue
