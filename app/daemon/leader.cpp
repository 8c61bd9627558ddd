#include "app/daemon/leader.h"

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <spdlog/spdlog.h>

#include "actors/runtime/caf_runtime.h"
#include "app/alerts/alert_service.h"
#include "app/cluster/takeover.h"
#include "app/config/load.h"
#include "app/daemon/configuration.h"
#include "app/daemon/definition_alerts.h"
#include "app/daemon/discovery.h"
#include "app/daemon/poller.h"
#include "app/daemon/process.h"
#include "app/daemon/reload_signal.h"
#include "app/daemon/retention_thread.h"
#include "app/daemon/security.h"
#include "app/daemon/simulate_request.h"
#include "app/daemon/store_backup.h"
#include "app/daemon/system_clock.h"
#include "app/daemon/wait.h"
#include "base/address.h"
#include "connectors/targets/attempt_files.h"
#include "connectors/targets/descriptor_shares.h"
#include "connectors/targets/make_launcher.h"
#include "http/api/api.h"
#include "http/server/server.h"
#include "storage/log/group_journal.h"
#include "storage/maintenance/backup.h"
#include "storage/records/audit.h"

namespace tablecue {
namespace {

// Enough that a reload and a backup together leave one for queries.
constexpr std::size_t background_threads = 3;
constexpr Duration disk_check_interval = std::chrono::milliseconds(100);
constexpr Duration drain_interval = std::chrono::milliseconds(50);

// All that a later change needs of it. Only discovery needs its definitions.
Config without_tables_and_jobs(Config config) {
  // Assigning {} would keep their memory.
  config.tables = decltype(config.tables)();
  config.jobs = decltype(config.jobs)();
  return config;
}

Limits affordable(Limits limits) {
  limits.max_running_commands = affordable_commands(limits.max_running_commands);
  return limits;
}

std::string refusal_of(const TeamSpec& team) {
  return fmt::format("the files of team {} are refused, so its last good definitions stay:\n{}", team.name, team.error);
}

class RunningLeader final : public Leader, Host {
 public:
  RunningLeader(const Node& node, Config config) : node_(node), fixed_(settings_of(config)) {
    config = config_to_start_with(std::move(config));
    for (const std::string& warning : config.warnings) spdlog::warn("{}", warning);
    locations_ = std::make_shared<const Locations>(config.tables, config.feeds);
    context_.daemon.has_other_nodes = node.member != nullptr;
    journal_.linger_while([this] { return runtime_->has_mail(); });
    context_.reads = &poller_;
    context_.on_alerts = [this] { alerts_->wake(); };
    context_.on_step = [this](const Step& step) {
      job_index_.note(step.job);
      metrics_.note(step.effects);
    };
    const std::string summary = summary_of(config);
    job_index_.configure(config);
    store_definitions(journal_, config);
    start_scheduler(config);
    alerts_->configure(config);
    note_teams(config);
    retention_thread_.emplace(context_, scheduler_, config.data_dir, config.retention);
    spdlog::info("loaded {}; the data directory is {}", summary, config.data_dir);
    const std::lock_guard lock(reload_mutex_);
    keep_for_discovery(std::move(config));
  }

  // Each part stops before those that it calls. What is cut short here is taken up by the next start, as after a crash.
  ~RunningLeader() override {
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

  void handle(Request request, Respond respond) override {
    handle_request(services_, std::move(request), std::move(respond));
  }

  void reload_on_signal() override {
    in_background([this] { answer_reload_signal([this] { return reload({.by = "signal", .action = "reload"}); }); });
  }

  void take_report(const CommandReport& report) override try {
    scheduler_.take_report({{report.key, report.attempt}, report.outcome});
  } catch (const Refusal& refusal) {
    spdlog::warn("another node reports on a run, but {}", refusal.what());
  }

  void cut_background_work_short() override { stopping_.request_stop(); }

  std::size_t drain(Duration longest, const std::stop_token& stop) override {
    const Instant end = clock_.now().instant + longest;
    std::size_t running = 0;
    // At least twice, so that a start which was on its way is stored as waiting.
    for (int looks = 0; looks < 2 || (running > 0 && clock_.now().instant < end); ++looks) {
      if (looks > 0 && !sleep_for(drain_interval, stop)) break;
      wait_for([&](const std::function<void()>& done) {
        scheduler_.drain_commands({[&running, done](const Result<std::size_t>& count) {
          running = std::get<std::size_t>(count);
          done();
        }});
      });
    }
    return running;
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
    return {.started_at = node_.started_at,
            .free_disk_bytes = directory_.free_bytes(),
            .min_free_disk_bytes = fixed_.limits.min_free_disk_bytes,
            .last_reload_failed = last_reload_failed_,
            .http_errors = node_.server.errors(),
            .cluster = node_.member != nullptr ? std::optional(node_.member->status()) : std::nullopt};
  }

  std::vector<TeamSpec> teams() const override {
    const std::lock_guard lock(locations_mutex_);
    return teams_;
  }

  std::string reload(AuditEntry act) override {
    const std::lock_guard one_at_a_time(reload_mutex_);
    try {
      std::string summary = apply_new_config(std::move(act));
      last_reload_failed_ = false;
      return summary;
    } catch (const Refusal&) {
      last_reload_failed_ = true;
      throw;
    }
  }

  void back_up(const std::filesystem::path& folder) override {
    const std::unique_lock lock(backup_mutex_, std::try_to_lock);
    if (!lock) throw conflict("another backup is under way");
    try {
      if (is_address(folder.native())) {
        back_up_to_store(directory_, database_, folder, stores_in_force().get(), caller());
      } else {
        tablecue::back_up(directory_, database_, folder);
      }
    } catch (const StorageError& error) {
      throw conflict("the backup failed: {}", error.what());
    }
    spdlog::info("backed up to {}", folder.string());
  }

  std::string simulate(const std::string& body) const override { return simulate_request(body, database_); }

  std::optional<std::string> output_of(const AttemptId& id) const override { return read_output(fixed_.data_dir, id); }

 private:
  Config config_to_start_with(Config config) {
    config = complete_from_database(std::move(config), node_, clock_.now().wall, caller());
    if (node_.member == nullptr) return config;
    file_digest_ = digest_of_file(config);
    if (node_.options.replaces_definitions) return config;
    Takeover takeover = definitions_to_take_over(std::move(config), database_, node_.member->node());
    has_own_file_ = takeover.has_own_file;
    return std::move(takeover.config);
  }

  // It takes the tables out of `config`, so that they are never in memory beside the actors.
  void start_scheduler(Config& config) {
    Recovered recovered = node_.store.recover();
    recovered.launched_commands = remove_stale_attempts(config.data_dir, recovered.attempts_under_way());
    Member* const member = node_.member;
    const auto restore_note = member != nullptr ? member->restore_note() : directory_.restore_note();
    if (restore_note) audit({.by = std::string(by_restore), .action = "restore", .detail = *restore_note});
    wait_for([&](std::function<void()> done) {
      scheduler_.start(std::move(recovered), config, restore_note, std::move(done));
      config.tables = std::vector<TableSpec>();
    });
    note_file_in_force();
    if (!restore_note) return;
    member != nullptr ? member->clear_restore_note() : directory_.set_restore_note(std::nullopt);
    spdlog::warn("{}, so every job is paused and unfinished runs are unknown", *restore_note);
  }

  void note_file_in_force() {
    if (node_.member == nullptr) return;
    submit_and_wait(journal_, note_file(database_, node_.member->node(), file_digest_, has_own_file_));
  }

  // Ahead of its act in the journal, so that no part of that is ever durable without it.
  void audit(AuditEntry act) {
    Batch batch;
    add_audit_entry(batch, std::move(act), journal_, clock_.now());
    journal_.submit(std::move(batch), {});
  }

  void note_teams(const Config& config) {
    Batch alerts = alerts_for_refused_teams(config, teams(), journal_, clock_.now());
    if (!alerts.writes.empty()) {
      submit_and_wait(journal_, std::move(alerts));
      alerts_->wake();
    }
    for (const TeamSpec& team : config.teams) {
      if (!team.error.empty()) spdlog::error("{}", refusal_of(team));
    }
    const std::lock_guard lock(locations_mutex_);
    teams_ = config.teams;
  }

  std::string apply_new_config(AuditEntry act) {
    std::vector<std::string> warnings;
    Config config = read_new_config(node_, in_force_, locations()->tables(), caller(), warnings);
    std::ranges::copy(config.warnings, std::back_inserter(warnings));
    // The last step that can refuse.
    node_.server.set_identity(read_new_identity(config));
    node_.authority.replace(config.tokens);
    retention_thread_->set_retention(config.retention);
    std::string summary = "reloaded " + summary_of(config);
    audit(std::move(act));
    if (node_.member != nullptr) file_digest_ = digest_of_file(config);
    has_own_file_ = true;
    const Config for_teams{.teams = config.teams, .jobs = config.teams.empty() ? Config{}.jobs : config.jobs};
    put_in_force(std::move(config));
    note_file_in_force();
    note_teams(for_teams);
    spdlog::info("{}", summary);
    for (const TeamSpec& team : for_teams.teams) {
      if (!team.error.empty()) summary += "\nwarning: " + refusal_of(team);
    }
    for (const std::string& warning : warnings) {
      spdlog::warn("{}", warning);
      summary += "\nwarning: " + warning;
    }
    return summary;
  }

  void on_listing_lost(const std::string& source, const std::string& cause) {
    const std::lock_guard lock(reload_mutex_);
    alert_of_discovery(
        source, fmt::format("New tables are not being found. Those of {} cannot be listed: {}.", quote(source), cause));
  }

  void edit_found(const Discovery::Edit& edit) {
    const std::lock_guard one_at_a_time(reload_mutex_);
    Found found = in_force_.found;
    edit(found, in_force_.searches);
    if (found == in_force_.found) return;
    Config config = with_found(in_force_, found);
    const std::string summary = summary_of(config);
    std::vector<std::string> jobless = config.left_out;
    const std::set known(in_force_.left_out.begin(), in_force_.left_out.end());
    std::erase_if(jobless, [&](const std::string& sentence) { return known.contains(sentence); });
    put_in_force(std::move(config));
    if (!jobless.empty()) {
      const std::string others = jobless.size() > 1 ? fmt::format(" Likewise {} more.", jobless.size() - 1) : "";
      alert_of_discovery("", fmt::format("A new table gets no job. The {}{}", jobless.front(), others));
    }
    spdlog::info("with what has been found, there are {}", summary);
    return_free_memory();
  }

  // Needs reload_mutex_ held.
  void put_in_force(Config config) {
    scheduler_.share_unchanged(config);
    store_definitions(journal_, config);
    alerts_->configure(config);
    job_index_.configure(config);
    wait_for([&](std::function<void()> done) { scheduler_.reload(config, std::move(done)); });
    launcher_->renew_access(config.jobs);
    auto locations = std::make_shared<const Locations>(config.tables, config.feeds);
    {
      const std::lock_guard lock(locations_mutex_);
      locations_.swap(locations);
    }
    keep_for_discovery(std::move(config));
  }

  // Needs reload_mutex_ held.
  void keep_for_discovery(Config config) {
    discovery_contacts_ = discovery_contacts(config);
    in_force_ = without_tables_and_jobs(std::move(config));
    discovery_.configure(in_force_);
  }

  // Needs reload_mutex_ held.
  void alert_of_discovery(const std::string& source, std::string message) {
    Batch batch;
    add_alerts(batch, {.kind = Alert::Kind::discovery_failed, .message = std::move(message), .raised = clock_.now()},
               discovery_contacts_[source], journal_);
    submit_and_wait(journal_, std::move(batch));
    alerts_->wake();
  }

  Shared<Stores> stores_in_force() {
    const std::lock_guard lock(reload_mutex_);
    return in_force_.searches.stores;
  }

  Caller caller() const { return {stopping_.get_token(), run_query_}; }

  Node node_;
  Secrets& secrets_{node_.secrets};
  DataDirectory& directory_{node_.directory};
  Database& database_{node_.database};
  Config fixed_;
  Config in_force_;
  std::map<std::string, Contacts> discovery_contacts_;
  std::string file_digest_;
  bool has_own_file_{true};
  RunQuery run_query_{query_runner(secrets_)};
  FeedActivity feed_activity_;
  JobIndex job_index_;
  Metrics metrics_;
  SystemClock clock_{database_.mark().moment};
  GroupJournal journal_{database_, clock_, return_free_memory, node_.member};
  Context context_{journal_, clock_, {fixed_.instance, database_.secret()}};
  Poller poller_{run_query_};
  std::unique_ptr<AlertService> alerts_{std::make_unique<AlertService>(journal_, clock_)};
  std::unique_ptr<Launcher> launcher_{make_launcher(
      {fixed_.data_dir, shim_path(), fixed_.limits.max_log_bytes, std::bind_front(&Secrets::contains, &secrets_)})};
  std::unique_ptr<StoppableRuntime> runtime_{make_caf_runtime()};
  Scheduler scheduler_{context_, *runtime_, *launcher_, affordable(fixed_.limits)};
  Services services_{scheduler_, journal_,        database_,         clock_, *this, job_index_,
                     metrics_,   fixed_.instance, database_.secret()};
  std::optional<RetentionThread> retention_thread_;
  Discovery discovery_{std::bind_front(&RunningLeader::edit_found, this),
                       std::bind_front(&RunningLeader::on_listing_lost, this), run_query_};
  boost::asio::thread_pool replies_{1};
  boost::asio::thread_pool background_{background_threads};

  std::atomic<bool> last_reload_failed_{};
  std::mutex reload_mutex_;
  std::mutex backup_mutex_;
  mutable std::mutex locations_mutex_;  // For the teams too.
  std::shared_ptr<const Locations> locations_;
  std::vector<TeamSpec> teams_;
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

std::unique_ptr<Leader> start_leader(const Node& node, Config config) {
  return std::make_unique<RunningLeader>(node, std::move(config));
}

}  // namespace tablecue
