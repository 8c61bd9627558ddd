#include "app/daemon/simulate_request.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <deque>
#include <fstream>
#include <mutex>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include "app/config/load.h"
#include "app/config/portable_config.h"
#include "app/config/value.h"
#include "app/daemon/process.h"
#include "app/simulate/replay.h"
#include "base/byte_order_mark.h"
#include "base/encoding.h"
#include "base/refusal.h"
#include "base/text.h"
#include "connectors/documents/run_document.h"
#include "connectors/feeds/commits.h"
#include "connectors/feeds/values.h"
#include "storage/records/keys.h"
#include "storage/records/scan.h"

namespace tablecue {
namespace {

namespace json = boost::json;

// The daemon has other work to do.
constexpr std::size_t max_stored_items = 200'000;
constexpr std::size_t max_stored_runs = 1'000'000;
const ReplayPlan in_daemon{.max_runs = 100'000, .max_records = 1'000'000, .max_real_time = std::chrono::seconds(30)};
constexpr std::size_t max_listed_runs = 100'000;

constexpr std::size_t max_file_bytes = std::size_t{256} << 20;
const ReplayPlan from_file{.max_runs = 1'000'000, .max_records = 10'000'000, .max_real_time = std::chrono::minutes(10)};

// The runs of one job, as they were or as they would have been.
struct Side {
  std::size_t count{};
  std::deque<ReplayedRun> newest{};  // Oldest first.
};

struct JobReport {
  std::optional<Side> actual{};
  std::optional<Side> simulated{};
  std::vector<Duration> actual_times{};
  json::array missed_deadlines{};  // The first few.
};

json::value to_json(const std::optional<Side>& side) {
  if (!side) return nullptr;
  json::array runs;
  for (const ReplayedRun& run : side->newest) {
    json::object document = json::parse(run.document).as_object();
    // A simulated run has none of these of its own.
    for (const std::string_view name : {"key", "job", "attempt", "parameters"}) document.erase(name);
    document["created_at"] = format_time(run.started_at);
    document["state"] = name_of(run.state);
    runs.push_back(std::move(document));
  }
  return {{"count", side->count}, {"runs", std::move(runs)}};
}

std::optional<WallTime> time_in(std::string_view field, const std::string& given) try {
  if (given.empty()) return std::nullopt;
  const std::string text(trimmed(given));
  const bool is_date = text.size() == std::strlen("2026-01-01") && text[4] == '-';
  return parse_timestamp(is_date ? text + "T00:00:00Z" : text);
} catch (const Refusal& refusal) {
  throw bad_input("{} is {}. {}", field, quote(given), refusal.what());
}

class Simulation {
 public:
  Simulation(const Config& config, const SimulationQuery& query) : config_(config), query_(query) {
    std::vector<std::string_view> names;
    for (const auto& job : config.jobs) {
      jobs_[job->name].simulated.emplace();
      names.emplace_back(job->name);
    }
    const auto require_job = [&](const std::string& name) {
      if (jobs_.contains(name)) return;
      const auto nearest = nearest_spelling(name, names);
      throw bad_input("the configuration has no job {}{}", quote(name),
                      nearest ? ". Did you mean " + quote(*nearest) + "?" : "");
    };
    if (!query.job.empty()) require_job(query.job);
    std::ranges::for_each(query.failing_jobs, require_job);
    if (since() && until() && until() <= since()) throw bad_input("until must lie after since");
    if (query.run_seconds && !(*query.run_seconds >= 0 && *query.run_seconds <= config::max_seconds)) {
      throw bad_input("a run's seconds must be from 0 to {:.0f}", config::max_seconds);
    }
  }

  std::optional<WallTime> since() const { return time_in("since", query_.since); }
  std::optional<WallTime> until() const { return time_in("until", query_.until); }

  void add_actual_runs(const Reader& reader, WallTime since) {
    const std::map<JobId, std::string> names = stored_jobs(reader);
    const WallTime end = until().value_or(WallTime::max());
    std::size_t read = 0;
    scan_runs(reader, keys::prefix(keys::Kind::run_order), newest_sequence, Direction::older, [&](const Run& run) {
      if (run.created_at < since) return false;
      if (++read > max_stored_runs) {
        throw Refusal(
            Refusal::Kind::too_large,
            fmt::format("there are more than {} runs to compare with. Give a later `since`.", max_stored_runs));
      }
      const auto name = names.find(run.job_id);
      if (name == names.end() || run.cause == Cause::fingerprint || run.created_at > end) return true;
      JobReport& job = jobs_[name->second];
      if (!job.actual) job.actual.emplace();
      ++job.actual->count;
      if (lists(name->second, *job.actual))
        job.actual->newest.push_front({"", run.created_at, run_document(run), run.state()});
      if (run.state() == RunState::succeeded && run.started_at && run.ended_at) {
        // A quick command may end before word of its start comes, so a first attempt counts from its slot.
        const WallTime began = (run.attempt == 1 ? run.admitted_at : std::nullopt).value_or(run.started_at->wall);
        job.actual_times.push_back(std::max(run.ended_at->wall - began, Duration::zero()));
      }
      return true;
    });
  }

  // Without an `until`, ticks are played up to `end`, or else to the last commit.
  json::value run(History history, ReplayPlan plan, std::optional<WallTime> end) {
    if (until()) history.end_at(*(end = until()));
    std::optional<Window> span;
    if (!history.arrivals.empty()) span = {history.arrivals.front().at, history.arrivals.back().at};
    const bool is_timed = std::ranges::any_of(
        config_.jobs, [](const auto& job) { return job->deadline || !job->trigger.schedules().empty(); });
    if (is_timed && (span || (since() && end))) span = Window{since() ? *since() : span->start, end ? *end : span->end};
    json::object report{{"commits", history.commits}, {"from", nullptr}, {"to", nullptr}};
    for (auto& [name, job] : jobs_) plan.run_times[name] = run_time_of(job);
    plan.failing_jobs.insert(query_.failing_jobs.begin(), query_.failing_jobs.end());
    if (span) {
      report["from"] = format_time(span->start);
      report["to"] = format_time(span->end);
      const MutedLog muted;
      take(replay(config_, std::move(history), *span, plan));
    }
    json::array& jobs = report["jobs"].emplace_array();
    for (const auto& [name, job] : jobs_) {
      if (!shows(name)) continue;
      const json::value seconds = std::chrono::duration<double>(plan.run_times.at(name)).count();
      jobs.push_back(json::object{{"name", name},
                                  {"run_seconds", job.simulated ? seconds : json::value()},
                                  {"actual", to_json(job.actual)},
                                  {"simulated", to_json(job.simulated)},
                                  {"missed_deadlines", job.missed_deadlines}});
    }
    return report;
  }

 private:
  void take(Replayed replayed) {
    for (auto& runs = replayed.runs; !runs.empty(); runs.pop_back()) {
      Side& side = *jobs_.at(runs.back().job).simulated;
      ++side.count;
      if (lists(runs.back().job, side)) side.newest.push_front(std::move(runs.back()));
    }
    for (const Alert& alert : replayed.missed_deadlines) {
      json::array& messages = jobs_.at(alert.job).missed_deadlines;
      if (messages.size() < query_.limit) messages.emplace_back(alert.message);
    }
  }

  bool shows(const std::string& job) const { return query_.job.empty() || query_.job == job; }

  bool lists(const std::string& job, const Side& side) {
    if (!shows(job) || side.newest.size() == query_.limit) return false;
    if (++listed_ <= max_listed_runs) return true;
    throw Refusal(Refusal::Kind::too_large,
                  fmt::format("that would list more than {} runs. Give a `job`, or a lower `limit`.", max_listed_runs));
  }

  // Each under the name that it would have in the new configuration.
  std::map<JobId, std::string> stored_jobs(const Reader& reader) {
    TextMap renamed;
    for (const auto& job : config_.jobs) {
      if (!job->labels->renamed_from.empty()) renamed[job->labels->renamed_from] = job->name;
    }
    std::map<JobId, std::string> names;
    scan(reader, keys::prefix(keys::Kind::job), [&](std::string_view, std::string_view value) {
      const auto record = decode<JobRecord>(value);
      const std::string& name = names[record.id] =
          renamed.contains(record.name) ? renamed.at(record.name) : record.name;
      if (!record.removed) jobs_[name].actual.emplace();
      return true;
    });
    return names;
  }

  Duration run_time_of(JobReport& job) const {
    if (query_.run_seconds) return config::to_duration(*query_.run_seconds);
    if (job.actual_times.empty()) return {};
    const auto median = job.actual_times.begin() + std::ssize(job.actual_times) / 2;
    std::ranges::nth_element(job.actual_times, median);
    return *median;
  }

  const Config& config_;
  const SimulationQuery& query_;
  std::map<std::string, JobReport> jobs_;
  std::size_t listed_{};
};

// Returns the configuration's text.
std::string parse_request(std::string_view body, SimulationQuery& query) {
  if (body.starts_with(byte_order_mark)) body.remove_prefix(byte_order_mark.size());
  std::error_code error;
  const json::value parsed = json::parse(body, error);
  if (!parsed.is_object()) throw bad_input(R"(the body must be a JSON object, such as {{"config": "YAML text"}})");
  std::string text;
  const std::map<std::string_view, std::string*> texts{
      {"config", &text}, {"since", &query.since}, {"until", &query.until}, {"job", &query.job}};
  for (const auto& [key, value] : parsed.get_object()) {
    const std::string_view name = key;
    if (value.is_null()) continue;
    if (texts.contains(name)) {
      if (!value.is_string()) throw bad_input("{} must be a string", name);
      *texts.at(name) = value.get_string();
    } else if (name == "run_seconds") {
      if (!value.is_number()) throw bad_input("run_seconds must be a number");
      query.run_seconds = value.to_number<double>();
    } else if (name == "fail") {
      if (!value.is_array() || !std::ranges::all_of(value.get_array(), &json::value::is_string))
        throw bad_input("fail must be a list of jobs' names");
      for (const json::value& job : value.get_array()) query.failing_jobs.emplace_back(job.get_string());
    } else if (name == "limit") {
      query.limit = value.to_number<std::size_t>(error);
      if (error) throw bad_input("limit must be a whole number, 0 or more");
    } else {
      throw bad_input("unknown field {}. It takes config, since, until, job, fail, run_seconds, limit", quote(name));
    }
  }
  if (trimmed(text).empty()) throw bad_input("config is missing. Give the text of a configuration file.");
  return text;
}

// It may be a pipe, whose size is not known beforehand.
std::string read_commits_text(const std::string& file) {
  std::ifstream stream(file, std::ios::binary);
  std::string bytes;
  std::array<char, std::size_t{64} << 10> block{};
  while (stream.read(block.data(), block.size()) || stream.gcount() > 0) {
    bytes.append(block.data(), stream.gcount());
    if (bytes.size() > max_file_bytes) throw bad_input("{} is larger than {} MiB", file, max_file_bytes >> 20);
  }
  if (!stream.eof()) throw bad_input("{} cannot be read: {}", file, std::strerror(errno));
  if (auto text = utf8_from_utf16(bytes)) bytes = *std::move(text);
  if (bytes.starts_with(byte_order_mark)) bytes.erase(0, byte_order_mark.size());
  return bytes;
}

// Line by line, which lifts a request's limit on items. A file that is one array is parsed whole.
std::vector<Notice> read_commits(const std::string& file) {
  const std::string text = read_commits_text(file);
  const bool is_array = trimmed(text).starts_with('[');
  std::vector<Notice> notices;
  std::string_view rest = text;
  for (std::size_t number = 1; !rest.empty(); ++number) {
    const std::string_view line = is_array ? rest : rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    if (trimmed(line).empty()) continue;
    try {
      for (Notice& notice : parse_commits(line, "")) {
        if (!notice.commit.timestamp) throw bad_input(R"("timestamp" is missing. A replay needs each commit's time.)");
        notices.push_back(std::move(notice));
      }
    } catch (const Refusal& refusal) {
      std::string_view problem = refusal.what();
      if (is_array) throw bad_input("{}: {}", file, problem);
      for (const std::string_view only_item : {"item 1: ", "item 1 (line 1) "}) {
        if (problem.starts_with(only_item)) problem.remove_prefix(only_item.size());
      }
      throw bad_input("{}:{}: {}", file, number, problem);
    }
  }
  return notices;
}

}  // namespace

std::string simulate_request(const std::string& body, const Reader& history) try {
  static std::mutex one_at_a_time;
  const std::unique_lock lock(one_at_a_time, std::try_to_lock);
  if (!lock) throw conflict("another simulation is under way");
  SimulationQuery query;
  const Config config = load_posted_config(parse_request(body, query));
  Simulation simulation(config, query);
  // Older commits may be stored, but the runs to compare them with are not.
  const WallTime now = std::chrono::floor<Duration>(std::chrono::system_clock::now());
  const WallTime retained = now - config.retention;
  const WallTime since = simulation.since().value_or(retained);
  History commits = stored_history(history, config, since, max_stored_items);
  simulation.add_actual_runs(history, since);
  std::string reply = json::serialize(simulation.run(std::move(commits), in_daemon, now)) + "\n";
  return_free_memory();
  return reply;
} catch (const ConfigError& error) {
  throw bad_input("{}", error.what());
}

json::value simulate_file(const Config& config, const std::string& file, const SimulationQuery& query) {
  Simulation simulation(config, query);
  const WallTime since = simulation.since().value_or(WallTime::min());
  History commits = file.empty() ? History{} : history_of(read_commits(file), config, since);
  if (commits.commits == 0 && (query.since.empty() || query.until.empty())) {
    throw bad_input("{} has no commit to a table of the configuration{}", file,
                    query.since.empty() ? "" : " since " + format_time(since));
  }
  return simulation.run(std::move(commits), from_file, std::nullopt);
}

}  // namespace tablecue
