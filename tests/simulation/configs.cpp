#include "tests/simulation/configs.h"

#include <algorithm>

#include "tests/simulation/sender.h"

namespace tablecue::simulation {
namespace {

Duration seconds_from(Dice& dice, std::initializer_list<int> choices) {
  return std::chrono::seconds(dice.pick(choices));
}

TriggerSpec random_trigger(Dice& dice) {
  TriggerSpec trigger{
      {.condition = dice.pick({TriggerSpec::Condition::any_updated, TriggerSpec::Condition::all_updated}),
       .min_time_from = dice.pick({TriggerSpec::MinTimeFrom::trigger, TriggerSpec::MinTimeFrom::completion}),
       .start_from = dice.pick({TriggerSpec::StartFrom::beginning, TriggerSpec::StartFrom::now}),
       .quiet = seconds_from(dice, {0, 0, 5, 20}),
       .min_interval = seconds_from(dice, {0, 0, 15}),
       .max_wait = seconds_from(dice, {0, 12}),
       .expire_after = seconds_from(dice, {0, 0, 8})}};
  trigger.paused = dice.one_in(12);
  const auto any_table = [&] { return table_names()[dice.below(table_names().size())]; };
  for (std::size_t entries = 1 + dice.below(3); entries > 0; --entries) {
    TriggerEntry entry{.name = {fmt::format("entry{}", entries)}, .tables = {any_table()}};
    if (dice.one_in(4)) entry.tables.push_back(any_table());
    trigger.entries.push_back(std::move(entry));
  }
  if (dice.one_in(5)) trigger.required.push_back(any_table());
  return trigger;
}

std::shared_ptr<const JobSpec> random_job(Dice& dice, std::string name) {
  const RunSpec run{
      .target = dice.one_in(3) ? Target{HttpTarget{.wait_for_callback = dice.one_in(2)}} : CommandTarget{},
      .parameters = {{"edit", std::to_string(dice.below(100))}},
      .max_retries = dice.pick({0, 0, 2}),
      .retry_interval = seconds_from(dice, {0, 4}),
      .idempotent = dice.one_in(3)};
  return std::make_shared<const JobSpec>(JobSpec{.name = std::move(name),
                                                 .trigger = random_trigger(dice),
                                                 .run = std::make_shared<const RunSpec>(run),
                                                 .max_concurrent_runs = dice.pick<std::size_t>({1, 1, 3}),
                                                 .depends_on_past = dice.one_in(5)});
}

template <class Change>
void change_job(std::shared_ptr<const JobSpec>& job, Change change) {
  JobSpec changed = *job;
  change(changed);
  job = std::make_shared<const JobSpec>(std::move(changed));
}

}  // namespace

Config random_config(Dice& dice) {
  Config config{.limits = {.max_running_commands = dice.pick<std::size_t>({1, 2, 100})}};
  for (const TableName& name : table_names()) config.tables.push_back({.name = name});
  config.jobs = {random_job(dice, "a"), random_job(dice, "b")};
  return config;
}

void edit_config(Config& config, Dice& dice, Report& report) {
  const char letter = dice.pick({'a', 'b', 'c'});
  const auto job = std::ranges::find(config.jobs, letter, [](const auto& spec) { return spec->name.front(); });
  if (job == config.jobs.end()) {
    config.jobs.push_back(random_job(dice, {letter}));
  } else if ((*job)->name.size() == 1 && dice.one_in(4)) {
    report.count(Fault::job_removed);
    config.jobs.erase(job);
  } else if (dice.one_in(4)) {
    report.count(Fault::job_renamed);
    change_job(*job,
               [](JobSpec& spec) { spec.labels.edit().renamed_from = std::exchange(spec.name, spec.name + "+"); });
  } else {
    *job = random_job(dice, (*job)->name);
  }
}

void unpause_all(Config& config) {
  for (auto& job : config.jobs) change_job(job, [](JobSpec& spec) { spec.trigger.paused = false; });
}

}  // namespace tablecue::simulation
