#include "app/config/warnings.h"

#include <filesystem>
#include <set>
#include <unordered_set>

#include <fmt/core.h>

#include "base/text.h"
#include "rules/calendar/columns.h"
#include "rules/definition/graph.h"
#include "rules/run/pools.h"
#include "rules/run/references.h"

namespace tablecue {
namespace {

bool refers_to_backfill(const RunSpec& run) {
  std::vector<std::string_view> texts;
  const auto add_values = [&](const TextMap& map) {
    for (const auto& [name, text] : map) texts.push_back(text);
  };
  add_values(run.parameters);
  if (const auto* const command = std::get_if<CommandTarget>(&run.target)) {
    texts.insert(texts.end(), command->arguments.begin(), command->arguments.end());
    add_values(command->env);
  } else if (const auto* const http = std::get_if<HttpTarget>(&run.target)) {
    texts.push_back(http->url);
    add_values(http->headers);
  } else {
    texts.push_back(std::get<EngineTarget>(run.target).spec);
  }
  return std::ranges::any_of(texts, [](std::string_view text) { return has_reference(text, "backfill."); });
}

// Whether its values, joined, could pass for another date, or keep another spelling. A `period` says that it is meant.
bool may_be_misread(const PartitionSpec& spec) {
  const PartitionColumns& columns = spec.columns;
  if (!spec.is_dated || columns.period || !was_read_by_values(columns)) return false;
  const auto period = period_of(spec);
  if (columns.time.empty() || period == Period::week || period == Period::quarter) return true;
  return !columns.dimensions.empty() &&
         (columns.time.size() > 1 || period != Period::day || columns.names.front() == columns.time.front());
}

// Each completes "job J has".
std::vector<std::string_view> idle_settings(const JobSpec& job) {
  std::vector<std::string_view> settings;
  const auto add_if = [&](bool is_idle, std::string_view setting) {
    if (is_idle && std::ranges::count(settings, setting) == 0) settings.push_back(setting);
  };
  const PartitionSpec* const spec = job.trigger.partition_by.get();
  job.trigger.for_each([&](const TriggerNode& node) {
    add_if(node.expire_after != Duration::zero() && node.condition != TriggerNode::Condition::all_updated,
           "expire_after_seconds without the condition ALL_UPDATED");
    add_if(node.min_time_from == TriggerNode::MinTimeFrom::completion && node.min_interval == Duration::zero(),
           "min_time_from without min_time_between_triggers_seconds");
    add_if(node.start_from == TriggerNode::StartFrom::now && spec != nullptr, "start_from beside partition_by");
  });
  add_if(job.run->retry_interval != RunSpec{}.retry_interval && job.run->max_retries == 0,
         "min_retry_interval_millis without max_retries");
  add_if(spec != nullptr && spec->ignores_late_data && spec->late_data_within != Duration::zero(),
         "late_data_within_seconds beside late_data: ignore");
  add_if(spec != nullptr && !spec->is_dated && spec->time_zone != PartitionSpec{}.time_zone,
         "a time_zone for partitions with period: none");
  return settings;
}

// Without a list of its own, a job's on_late recipients are those of on_failure.
bool has_idle_on_late(const JobSpec& job) {
  if (job.deadline || job.expect_every != Duration::zero() || !job.trigger.special->expected.empty()) return false;
  std::set<std::string_view> of_failure;
  for (const Recipient& recipient : job.recipients) {
    if (recipient.occasion == Occasion::failure) of_failure.insert(recipient.address);
  }
  return std::ranges::any_of(job.recipients, [&](const Recipient& recipient) {
    return recipient.occasion == Occasion::late && !of_failure.contains(recipient.address);
  });
}

// Of settings that only some other definition gives a meaning.
void warn_of_unused(const Config& config, std::vector<std::string>& warnings) {
  std::unordered_set<std::string> pools;
  std::unordered_set<TableName> expected;
  for (const auto& job : config.jobs) {
    pools.insert(job->run->pool);
    for (const auto& [table, every] : job->trigger.special->expected) expected.insert(table);
  }
  // Discovery may bring more jobs, and a check without variables may not know a job's pool.
  const auto is_known = [&](const std::string& name) { return name.empty() || config.pools.contains(name); };
  if (!config.searches.empty() || !std::ranges::all_of(pools, is_known)) return;
  for (const auto& [name, pool] : config.pools) {
    if (!pools.contains(name)) warnings.push_back(fmt::format("pool {} has no job.", quote(name)));
  }
  const Upstreams upstreams = upstreams_of(config.jobs);
  for (std::size_t place = 0; place < config.jobs.size(); ++place) {
    const JobSpec& job = *config.jobs[place];
    const auto warn = [&](std::string_view setting) {
      warnings.push_back(fmt::format("job {} has {}, to no effect.", quote(job.name), setting));
    };
    if (job.upstream_grace != JobSpec{}.upstream_grace && (upstreams.empty() || upstreams[place].empty()))
      warn("upstream_grace_seconds without a job that writes its tables");
    if (has_idle_on_late(job)) warn("on_late without a deadline or expect_every_seconds");
  }
  for (const TableSpec& table : config.tables) {
    if (table.expect_every != Duration::zero() && !expected.contains(table.name)) {
      warnings.push_back(
          fmt::format("table {} has expect_every_seconds, but no job that would tell of it.", quote(table.name.value)));
    }
  }
}

// A check passes a table up to a version, so its next success also passes the changes that it skipped.
void warn_of_leaky_gates(const Config& config, std::vector<std::string>& warnings) {
  std::unordered_set<std::string_view> checks;
  for (const auto& job : config.jobs) {
    for (const Gate& gate : job->trigger.special->gates) checks.insert(gate.job);
  }
  for (const auto& job : config.jobs) {
    const PartitionSpec* const spec = job->trigger.partition_by.get();
    if (spec == nullptr || !checks.contains(job->name)) continue;
    if (spec->ignores_late_data || spec->late_data_within != Duration::zero()) {
      warnings.push_back(
          fmt::format("job {} is a gate but skips late data, which may then pass unchecked.", quote(job->name)));
    }
  }
}

}  // namespace

std::vector<std::string> job_warnings(const Config& config, WallTime now) {
  constexpr std::size_t max_warnings = 100;
  std::vector<std::string> warnings;
  std::error_code ignored;
  const bool has_state = std::filesystem::exists(config.data_dir, ignored);
  for (const auto& job : config.jobs) {
    const auto warn = [&](const std::string& text) {
      warnings.push_back(fmt::format("job {} {}", quote(job->name), text));
    };
    job->trigger.for_each([&](const TriggerNode& node) {
      if (node.max_wait != Duration::zero() && node.max_wait < node.quiet) {
        warn(
            fmt::format("has a max_wait_seconds of {}, below its wait_after_last_change_seconds of {}, so it never "
                        "waits for quiet.",
                        format_duration(node.max_wait), format_duration(node.quiet)));
      }
      if (node.schedule && !next_tick(*node.schedule, now)) warn("has a schedule with no tick left.");
    });
    const PartitionSpec* const spec = job->trigger.partition_by.get();
    if (spec != nullptr && has_state && may_be_misread(*spec))
      warn("may have stored partitions that were read another way. " + describe_reading(*spec));
    if (spec != nullptr && spec->columns.time.empty() && (spec->start || spec->complete_after != Duration::zero()))
      warn("has partitions of text, to which start and complete_after_seconds mean nothing.");
    for (const std::string_view setting : idle_settings(*job)) warn(fmt::format("has {}, to no effect.", setting));
    if (spec != nullptr && !spec->columns.dimensions.empty() && job->trigger.watched_tables().empty())
      warn(
          "has dimensions, but no table to learn their values from. Name each once, in a backfill with --where and "
          "--force.");
    const auto has_comma = [](const std::string& name) { return name.find(',') != std::string::npos; };
    if (spec != nullptr && std::ranges::any_of(spec->columns.names, has_comma))
      warn("has a column with a comma in its name. Write several as a list, such as [region, day].");
    if (job->deadline && !next_tick(job->deadline->schedule, now)) warn("has a deadline with no tick left.");
    if (!job->run->time_zone.empty() && refers_to_backfill(*job->run)) {
      warn(
          fmt::format("uses {{{{backfill...}}}}, which is in UTC and so may name the day before. For the date in {}, "
                      "write {{{{job.window.start.iso_date}}}}.",
                      job->run->time_zone));
    }
    if (config.pools.contains(job->run->pool) && config.pools.at(job->run->pool).slots == 0)
      warn(fmt::format("never starts, since its pool {} has no slots.", quote(job->run->pool)));
  }
  for (const auto& [name, pool] : config.pools) {
    const Opening opening = opening_at(pool, now);
    if (!opening.is_open && !opening_at(pool, *opening.until).is_open)
      warnings.push_back(fmt::format("pool {} never opens, since each of its closures reaches the next.", quote(name)));
  }
  warn_of_leaky_gates(config, warnings);
  warn_of_unused(config, warnings);
  if (warnings.size() > max_warnings) {
    warnings[max_warnings] = fmt::format("and {} more about jobs.", warnings.size() - max_warnings);
    warnings.resize(max_warnings + 1);
  }
  return warnings;
}

}  // namespace tablecue
