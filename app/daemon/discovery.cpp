#include "app/daemon/discovery.h"

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <spdlog/spdlog.h>

#include "app/config/load.h"
#include "base/backoff.h"
#include "base/check.h"
#include "base/text.h"
#include "connectors/catalogs/listings.h"
#include "connectors/stores/fault.h"
#include "rules/definition/discovery.h"

namespace tablecue {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t searches_at_once = 8;
constexpr std::size_t max_shown_warnings = 100;
// A table's own readings ask the catalog where it is. A look-up only has to notice that it has become something else.
constexpr int polls_between_look_ups_of_table = 10;
constexpr Duration longest_look_up_interval_of_table = 5min;
constexpr Duration look_up_interval_without_polls = 1min;

WallTime search_time() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

const FoundTable* known_as(const Found& found, const TableName& name) {
  const auto known = found.tables.find(name);
  return known == found.tables.end() ? nullptr : known->second.get();
}

Duration look_up_interval(const NamedTable& table, const FoundTable* known) {
  const Duration poll = table.poll == Duration::zero() ? look_up_interval_without_polls : table.poll;
  const bool is_plain = known != nullptr && !known->is_view() && !known->gone_at && known->refusal.empty();
  if (!is_plain) return poll;
  return std::max(poll, std::min<Duration>(polls_between_look_ups_of_table * poll, longest_look_up_interval_of_table));
}

std::vector<std::string> first_few(std::vector<std::string> warnings) {
  if (warnings.size() <= max_shown_warnings) return warnings;
  warnings[max_shown_warnings] = fmt::format("and {} more.", warnings.size() - max_shown_warnings);
  warnings.resize(max_shown_warnings + 1);
  return warnings;
}

// One round of the searches that have had no answer, side by side.
class FirstSearches {
 public:
  FirstSearches(const Searches& skipped, const Caller& caller) : caller_(caller) {
    for (const DiscoverySpec& pattern : skipped.patterns) listed_.insert(pattern_id(pattern));
    for (const NamedTable& table : skipped.named) asked_.insert(key_of(table));
  }

  // Nothing if there was none to make.
  std::optional<Found> make(const Config& config) {
    Found found = config.found;
    const Searches& searches = config.searches;
    std::vector<std::function<void()>> tasks;
    for (const NamedTable& table : searches.named) {
      if (!found.tables.contains(table.name) && asked_.insert(key_of(table)).second)
        tasks.emplace_back([&] { look_up(table, searches, found); });
    }
    for (const DiscoverySpec& pattern : searches.patterns) {
      if (!found.listed.contains(pattern_id(pattern)) && listed_.insert(pattern_id(pattern)).second)
        tasks.emplace_back([&] { list(pattern, config, found); });
    }
    if (tasks.empty()) return std::nullopt;
    boost::asio::thread_pool pool(std::min(searches_at_once, tasks.size()));
    for (auto& task : tasks) boost::asio::post(pool, std::move(task));
    pool.join();
    if (!refusal_.empty()) throw ConfigError(refusal_);
    return found;
  }

  std::vector<std::string> warnings;

 private:
  static std::string key_of(const NamedTable& table) {
    return fmt::format("{} {} {}", table.catalog->url, table.name, table.name_in_catalog);
  }

  // The check of the table itself says what is wrong with it.
  void look_up(const NamedTable& table, const Searches& searches, Found& found) try {
    if (const std::lock_guard lock(mutex_); failing_.contains(table.catalog->url)) return;
    std::optional<FoundTable> answer = look_up_table(table, caller_);
    const std::lock_guard lock(mutex_);
    take_look_up(found, searches, table, std::move(answer), search_time());
  } catch (const ReadFault& fault) {
    const std::lock_guard lock(mutex_);
    if (fault.status() == Reading::Status::failing) failing_.insert(table.catalog->url);
  }

  void list(const DiscoverySpec& pattern, const Config& config, Found& found) try {
    TableListing listing = list_tables(pattern, config.searches.stores.get(), config.found, caller_);
    const std::lock_guard lock(mutex_);
    if (listing.tables.empty()) {
      warnings.push_back(fmt::format("{} has no table that matches {} yet.", quote(source_of(pattern)),
                                     fmt::join(pattern.tables, " or ")));
    }
    std::ranges::move(first_few(std::move(listing.left_out)), std::back_inserter(warnings));
    take_listing(found, config.searches, pattern, std::move(listing.tables), search_time(), config.retention);
  } catch (const ReadFault& fault) {
    const std::lock_guard lock(mutex_);
    const bool is_refused = fault.status() == Reading::Status::missing || fault.status() == Reading::Status::forbidden;
    (is_refused ? refusal_ : warnings.emplace_back()) =
        fmt::format("the tables of {} cannot be listed: {}.", quote(source_of(pattern)), fault.what());
  }

  const Caller& caller_;
  std::set<std::string> listed_;
  std::set<std::string> asked_;
  std::mutex mutex_;
  std::set<std::string> failing_;
  std::string refusal_;
};

}  // namespace

Config with_searches_made(Config config, const Searches& skipped, const std::function<Config(const Found&)>& load,
                          const Caller& caller) {
  FirstSearches searches(skipped, caller);
  // What a view stands for may be views too.
  while (const std::optional<Found> found = searches.make(config)) config = load(*found);
  std::ranges::move(searches.warnings, std::back_inserter(config.warnings));
  std::ranges::move(first_few(config.left_out), std::back_inserter(config.warnings));
  return config;
}

void Discovery::configure(const Config& config) {
  auto snapshot = std::make_shared<const Snapshot>(Snapshot{
      config.searches, config.found, config.retention, config.limits.max_read_failure, first_few(config.left_out)});
  const std::lock_guard lock(mutex_);
  if (is_stopped_) return;
  for (const std::string& warning : snapshot->left_out) {
    if (std::ranges::count(snapshot_->left_out, warning) == 0) spdlog::warn("{}", warning);
  }
  snapshot_ = std::move(snapshot);
  const auto start = [&](const std::string& source, bool lists) {
    std::jthread& thread = threads_[{source, lists}];
    if (thread.joinable()) return;
    thread = std::jthread([this, source, lists](const std::stop_token& stop) {
      lists ? list_patterns(source, stop) : look_up_tables(source, stop);
    });
  };
  for (const DiscoverySpec& pattern : config.searches.patterns) start(source_of(pattern), true);
  for (const NamedTable& table : config.searches.named) start(table.catalog->name, false);
  is_configured_.notify_all();
}

void Discovery::stop() {
  std::unique_lock lock(mutex_);
  is_stopped_ = true;
  auto threads = std::move(threads_);
  lock.unlock();
  for (auto& [key, thread] : threads) thread.request_stop();
}

DiscoveryStatus Discovery::status() const {
  const std::lock_guard lock(mutex_);
  DiscoveryStatus status{.warnings = snapshot_->left_out};
  for (const DiscoverySpec& pattern : snapshot_->searches.patterns) {
    const auto known = statuses_.find(pattern_id(pattern));
    PatternStatus& own = status.patterns.emplace_back(known == statuses_.end() ? PatternStatus{} : known->second);
    own.source = source_of(pattern);
    own.globs = pattern.tables;
  }
  return status;
}

void Discovery::repeat(const std::stop_token& stop, const std::function<SteadyTime(const Snapshot&)>& round) try {
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    std::shared_ptr<const Snapshot> snapshot = snapshot_;
    lock.unlock();
    const SteadyTime due = std::min(round(*snapshot), std::chrono::steady_clock::now() + longest_sleep);
    lock.lock();
    is_configured_.wait_until(lock, stop, due, [&] { return snapshot_ != snapshot; });
  }
} catch (const std::exception& error) {
  fail_process(fmt::format("discovery failed: {}", error.what()));
}

void Discovery::list_patterns(const std::string& source, const std::stop_token& stop) {
  struct Last {
    SteadyTime ended{};
    std::optional<Duration> retry{};
    Backoff retries{1s, 1min};
    std::optional<SteadyTime> failing_since{};
    bool is_lost{};
  };
  std::map<std::string, Last> lasts;
  repeat(stop, [&](const Snapshot& snapshot) {
    SteadyTime next = SteadyTime::max();
    for (const DiscoverySpec& pattern : snapshot.searches.patterns) {
      if (source_of(pattern) != source) continue;
      const auto [at, is_first] = lasts.try_emplace(pattern_id(pattern));
      Last& last = at->second;
      const auto due = [&] { return last.ended + std::min(pattern.every, last.retry.value_or(pattern.every)); };
      if (is_first || due() <= std::chrono::steady_clock::now()) {
        const std::optional<std::string> failure = list(pattern, snapshot, stop);
        if (!failure) last = {};
        last.ended = std::chrono::steady_clock::now();
        if (failure && !stop.stop_requested()) {
          last.retry = last.retries.next();
          last.failing_since = last.failing_since.value_or(last.ended);
          const bool is_lost = last.ended - *last.failing_since >= snapshot.max_failure;
          if (is_lost && !std::exchange(last.is_lost, true)) on_lost_(source, *failure);
        }
      }
      next = std::min(next, due());
    }
    return next;
  });
}

std::optional<std::string> Discovery::list(const DiscoverySpec& pattern, const Snapshot& snapshot,
                                           const std::stop_token& stop) {
  const std::string id = pattern_id(pattern);
  try {
    TableListing listing = list_tables(pattern, snapshot.searches.stores.get(), snapshot.found, {stop, run_query_});
    const PatternStatus status{
        .tables = listing.tables.size(), .listed_at = search_time(), .warnings = first_few(listing.left_out)};
    apply_([&](Found& found, const Searches& searches) {
      // A reload may have edited it meanwhile.
      const auto same = std::ranges::find(searches.patterns, id, pattern_id);
      if (same != searches.patterns.end() && same->catalog == pattern.catalog)
        take_listing(found, searches, *same, std::move(listing.tables), search_time(), snapshot.retention);
    });
    const std::lock_guard lock(mutex_);
    if (statuses_[id].warnings != status.warnings) {
      for (const std::string& warning : status.warnings) spdlog::warn("{}", warning);
    }
    if (!statuses_[id].error.empty()) spdlog::info("the tables of {} are listed again", quote(source_of(pattern)));
    statuses_[id] = status;
    return std::nullopt;
  } catch (const std::runtime_error& error) {
    const std::lock_guard lock(mutex_);
    if (std::exchange(statuses_[id].error, valid_utf8(error.what())).empty() && !stop.stop_requested())
      spdlog::warn("the tables of {} cannot be listed, so those that are known stay: {}", quote(source_of(pattern)),
                   error.what());
    return statuses_[id].error;
  }
}

void Discovery::look_up_tables(const std::string& catalog, const std::stop_token& stop) {
  std::map<TableName, SteadyTime> asked_at;
  repeat(stop, [&](const Snapshot& snapshot) {
    SteadyTime next = SteadyTime::max();
    std::vector<std::pair<NamedTable, std::optional<FoundTable>>> answers;
    for (const NamedTable& table : snapshot.searches.named) {
      if (table.catalog->name != catalog) continue;
      const FoundTable* const known = known_as(snapshot.found, table.name);
      const Duration interval =
          known == nullptr ? std::min<Duration>(look_up_interval(table, known), 5s) : look_up_interval(table, known);
      const auto [last, is_first] = asked_at.try_emplace(table.name);
      if (is_first || last->second + interval <= std::chrono::steady_clock::now()) {
        try {
          answers.emplace_back(table, look_up_table(table, {stop, run_query_}));
        } catch (const ReadFault& fault) {
          // A table's own reading tells of a fault, and a view has none until it is lost.
          if (fault.status() != Reading::Status::failing && known != nullptr && known->is_view())
            answers.emplace_back(table, std::nullopt);
        }
        last->second = std::chrono::steady_clock::now();
      }
      next = std::min(next, last->second + interval);
    }
    if (!stop.stop_requested()) apply_answers(answers);
    return next;
  });
}

void Discovery::apply_answers(const std::vector<std::pair<NamedTable, std::optional<FoundTable>>>& answers) try {
  if (answers.empty()) return;
  apply_([&](Found& found, const Searches& searches) {
    std::unordered_map<TableName, const NamedTable*> named;
    for (const NamedTable& table : searches.named) named[table.name] = &table;
    for (const auto& [table, answer] : answers) {
      if (named.contains(table.name) && *named[table.name] == table)
        take_look_up(found, searches, table, answer, search_time());
    }
  });
} catch (const ConfigError& error) {
  if (answers.size() > 1) {
    for (const auto& answer : answers) apply_answers({answer});
    return;
  }
  // A view that does not fit its jobs is lost to them, which marks them.
  auto [table, answer] = answers.front();
  spdlog::error("what the catalog says of {} does not fit {}", quote(table.name.value), error.what());
  if (answer && answer->is_view() && !std::exchange(answer->gone_at, search_time())) apply_answers({{table, answer}});
}

}  // namespace tablecue
