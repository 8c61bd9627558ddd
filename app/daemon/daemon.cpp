#include "app/daemon/daemon.h"

#include <csignal>

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <spdlog/spdlog.h>

#include "actors/runtime/caf_runtime.h"
#include "app/alerts/alert_service.h"
#include "app/config/found.h"
#include "app/config/load.h"
#include "app/daemon/discovery.h"
#include "app/daemon/poller.h"
#include "app/daemon/process.h"
#include "app/daemon/reload_signal.h"
#include "app/daemon/retention_thread.h"
#include "app/daemon/security.h"
#include "app/daemon/simulate_request.h"
#include "app/daemon/store_backup.h"
#include "app/daemon/system_clock.h"
#include "app/daemon/table_checks.h"
#include "app/daemon/wait.h"
#include "base/address.h"
#include "connectors/targets/attempt_files.h"
#include "connectors/targets/descriptor_shares.h"
#include "connectors/targets/make_launcher.h"
#include "http/api/api.h"
#include "http/server/server.h"
#include "storage/log/group_journal.h"
#include "storage/maintenance/backup.h"
#include "storage/migration/migrate.h"
#include "storage/records/definitions.h"

namespace tablecue {
namespace {

// Enough that a reload and a backup together leave one for queries.
constexpr std::size_t background_threads = 3;
constexpr Duration disk_check_interval = std::chrono::milliseconds(100);

// All that a later change needs of it. Only discovery needs its definitions.
Config without_tables_and_jobs(Config config) {
  config.tables = {};
  config.jobs = {};
  if (config.searches.empty()) config.definitions = {};
  return config;
}

Config settings_of(const Config& config) {
  return {.listen = config.listen,
          .data_dir = config.data_dir,
          .instance = config.instance,
          .limits = config.limits,
          .tls = config.tls};
}

// The views may have changed together with the file, so those that do not fit it are lost until they are looked up.
Config with_stored_found(const Config& config, Found found, WallTime now) try {
  return with_found(config, found);
} catch (const ConfigError&) {
  for (auto& [name, table] : found.tables) {
    FoundTable lost = *table;
    lost.gone_at = now;
    if (lost.is_view()) table = std::make_shared<const FoundTable>(std::move(lost));
  }
  return with_found(config, found);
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
  Daemon(const ConfigSource& source, Config config, Secrets& secrets, rocksdb::Env* env)
      : source_(source),
        fixed_(settings_of(config)),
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
                                 [this](std::string_view value) { return secrets_.contains(value); }})) {
    if (!config.searches.empty())
      config =
          with_stored_found(config, config::found_in(stored_definitions(database_, config::found_prefix)), started_at_);
    for (const std::string& warning : config.warnings) spdlog::warn("{}", warning);
    locations_ = std::make_shared<const Locations>(config.tables, config.feeds);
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
    const std::lock_guard lock(reload_mutex_);
    in_force_ = without_tables_and_jobs(std::move(config));
    discovery_.configure(in_force_);
  }

  // Each part stops before those that it calls. What is cut short here is taken up by the next start, as after a crash.
  ~Daemon() override {
    stopping_.request_stop();
    background_.stop();
    background_.join();
    discovery_.stop();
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

  DiscoveryStatus discovery_status() const override { return discovery_.status(); }

  DeliveryStatus delivery_status() const override { return alerts_->status(); }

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
      if (is_address(folder.native())) {
        back_up_to_store(directory_, database_, folder, stores_in_force().get(), caller());
      } else {
        tablecue::back_up(directory_, database_, folder);
      }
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
    std::vector<std::string> warnings = check_new_tables(config);
    std::ranges::copy(config.warnings, std::back_inserter(warnings));
    // The last step that can refuse.
    server_.set_identity(read_new_identity(config));
    authority_.replace(config.tokens);
    retention_thread_->set_retention(config.retention);
    std::string summary = "reloaded " + summary_of(config);
    put_in_force(std::move(config));
    spdlog::info("{}", summary);
    for (const std::string& warning : warnings) {
      spdlog::warn("{}", warning);
      summary += "\nwarning: " + warning;
    }
    return summary;
  }

  void edit_found(const Discovery::Edit& edit) {
    const std::lock_guard one_at_a_time(reload_mutex_);
    Found found = in_force_.found;
    edit(found, in_force_.searches);
    if (found == in_force_.found) return;
    Config config = with_found(in_force_, found);
    const std::string summary = summary_of(config);
    put_in_force(std::move(config));
    spdlog::info("with what has been found, there are {}", summary);
    return_free_memory();
  }

  // Needs reload_mutex_ held.
  void put_in_force(Config config) {
    scheduler_.share_unchanged(config);
    alerts_->configure(config);
    job_index_.configure(config);
    wait_for([&](std::function<void()> done) { scheduler_.reload(config, std::move(done)); });
    auto locations = std::make_shared<const Locations>(config.tables, config.feeds);
    {
      const std::lock_guard lock(locations_mutex_);
      locations_.swap(locations);
    }
    in_force_ = without_tables_and_jobs(std::move(config));
    discovery_.configure(in_force_);
  }

  Config read_new_config() const try {
    const auto load = [&](const Found& found) { return secrets_.load(source_, found); };
    Config config = load(in_force_.found);
    for (const auto& [key, is_same] : {std::pair{"listen", config.listen == fixed_.listen},
                                       {"data_dir", config.data_dir == fixed_.data_dir},
                                       {"instance", config.instance == fixed_.instance},
                                       {"limits", config.limits == fixed_.limits}}) {
      if (!is_same) throw ConfigError(fmt::format("{}: a change to `{}` needs a restart.", source_.file.string(), key));
    }
    if (config.tls.certificate.empty() != fixed_.tls.certificate.empty()) {
      throw ConfigError(fmt::format("{}: switching `tls` on or off needs a restart.", source_.file.string()));
    }
    return with_searches_made(std::move(config), in_force_.searches, load, caller());
  } catch (const ConfigError& error) {
    throw refused_reload(error);
  }

  Shared<Stores> stores_in_force() {
    const std::lock_guard lock(reload_mutex_);
    return in_force_.searches.stores;
  }

  Caller caller() const { return {stopping_.get_token(), run_query_}; }

  // Returns the warnings.
  std::vector<std::string> check_new_tables(const Config& config) const try {
    Findings findings = check_tables(new_and_edited(config.tables, locations()->tables()), config, caller());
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

  void reload_on_signal() {
    answer_reload_signal([this] { return reload(); });
  }

  ConfigSource source_;
  Config fixed_;  // The settings that a reload cannot change.
  Config in_force_;
  Secrets& secrets_;
  RunQuery run_query_{query_runner(secrets_)};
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
  Poller poller_{run_query_};
  std::unique_ptr<AlertService> alerts_{std::make_unique<AlertService>(journal_, clock_)};
  std::unique_ptr<Launcher> launcher_;
  std::unique_ptr<StoppableRuntime> runtime_{make_caf_runtime()};
  Scheduler scheduler_{context_, *runtime_, *launcher_, affordable(fixed_.limits)};
  Services services_{scheduler_, journal_,        database_,         clock_, *this, job_index_,
                     metrics_,   fixed_.instance, database_.secret()};
  std::optional<RetentionThread> retention_thread_;
  Discovery discovery_{[this](const Discovery::Edit& edit) { edit_found(edit); }, run_query_};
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
