#include "app/bundle/import.h"

#include <algorithm>
#include <set>

#include <fmt/format.h>
#include <yaml-cpp/emitter.h>

#include "app/bundle/bundle.h"
#include "app/bundle/workspace.h"
#include "app/config/schedule.h"
#include "base/refusal.h"
#include "base/text.h"
#include "rules/calendar/schedule.h"
#include "rules/run/references.h"

namespace tablecue {
namespace bundle {
namespace {

using Names = std::initializer_list<std::string_view>;

constexpr std::string_view variable_start = "${var.";
constexpr std::string_view document_parameter = "tablecue_run";
constexpr std::int64_t max_concurrent_runs = 1000;  // In Databricks.

// YAML that reads back as `text`.
std::string scalar(const std::string& text) {
  YAML::Emitter emitter;
  if (shown(text) != text) emitter << YAML::DoubleQuoted;
  emitter << text;
  return emitter.c_str();
}

// Text that goes into the configuration, where ${env.NAME} would hand out a secret of the daemon's.
std::string carried_text(const Item& item, std::string_view label) {
  const config::Value value = item.value(label);
  if (config::as_text(value).find("${env.") != std::string::npos)
    value.refuse("holds ${env., which bundles do not have");
  return value.text;
}

bool has_blank(const Item& item) { return item.text.find(variable_start) != std::string::npos; }

std::string seconds(const Item& item, std::string_view label) {
  if (!has_blank(item)) config::as_seconds(item.value(label));
  return scalar(carried_text(item, label));
}

// In capitals, as Databricks spells its choices.
std::string choice(const Item& item, std::string_view label, Names names) {
  return std::string(names.begin()[config::as_choice(item.value(label), names)]);
}

// Refuses here, with its place in the bundle, what the configuration would refuse later.
void check_clock_setting(const Item& item, std::string_view key) {
  if (has_blank(item)) return;
  const config::Value value = item.value(key);
  if (key == "timezone_id") config::as_time_zone(value);
  if (key == "unit") config::as_choice(value, {"MINUTES", "HOURS", "DAYS", "WEEKS"});
  if (key == "interval") config::as_integer(value, 1, static_cast<std::int64_t>(config::max_seconds) / 60);
  if (key != "quartz_cron_expression") return;
  Schedule schedule;
  try {
    schedule.cron = parse_cron(config::as_name(value), Cron::Dialect::quartz);
  } catch (const Refusal& refusal) {
    value.refuse_as(refusal.what());
  }
  if (!next_tick(schedule, WallTime{})) value.refuse_as("It never ticks, since none of its months has such a day");
}

// Whether a {{reference}} in the text starts with one of `prefixes`.
bool refers_to(std::string_view text, Names prefixes) {
  for (auto at = text.find("{{"); at != text.npos; at = text.find("{{", at + 1)) {
    const std::string_view name = text.substr(std::min(text.find_first_not_of(' ', at + 2), text.size()));
    if (std::ranges::any_of(prefixes, [&](std::string_view prefix) { return name.starts_with(prefix); })) return true;
  }
  return false;
}

// The set keys of a map besides `carried`, joined by commas.
std::string other_keys(const Item& map, std::string_view label, Names carried) {
  std::vector<std::string> keys;
  for (const auto& [key, member] : map.as_map(label)) {
    if (member.is_set() && std::ranges::count(carried, key) == 0) keys.push_back(shown(key));
  }
  return fmt::to_string(fmt::join(keys, ", "));
}

// What all jobs add to.
struct Draft {
  Bundle& bundle;
  Item presets{};
  Workspace workspace{};
  std::set<TableName> tables{};
  std::string jobs{};
  bool sends_mail{};
  std::vector<std::string> left_out{};

  void leave_out(std::string_view path, std::string_view why) { left_out.push_back(fmt::format("{}: {}", path, why)); }

  void leave_out_others(const std::string& path, const Item& map, Names carried, std::string_view why) {
    if (const std::string keys = other_keys(map, path, carried); !keys.empty()) {
      leave_out(path, fmt::format("{}. {}", keys, why));
    }
  }
};

class JobImporter {
 public:
  JobImporter(Draft& draft, const std::string& key, const Item& job)
      : draft_(draft), key_(key), path_("resources.jobs." + shown(key)), job_(draft.bundle.resolve(job)) {}

  void write() {
    job_.as_map(path_);
    if (!gather_nodes()) return;

    const Item name{.kind = Kind::text, .place = job_.place, .text = key_};
    config::as_name(name.value("the job's key"));
    line(1, scalar(carried_text(name, "the job's key")) + ":");
    const Item& limit = own_or_preset(job_["max_concurrent_runs"], "jobs_max_concurrent_runs");
    const std::string runs = concurrent_runs(limit);
    write_trigger(runs == "0");
    write_run();
    write_parameters();
    if (runs == "0") {
      draft_.leave_out(path_ + ".max_concurrent_runs", "0 skips every run, so the job is paused instead");
    } else if (!runs.empty()) {
      line(2, "max_concurrent_runs: " + runs);
    }
    if (const Item& timeout = job_["timeout_seconds"]; timeout.is_set()) {
      line(2, "timeout_seconds: " + seconds(timeout, "timeout_seconds"));
    }
    write_emails();
    write_labels();
    list_the_rest();
  }

 private:
  void line(std::size_t level, std::string_view text) { draft_.jobs.append(2 * level, ' ').append(text) += '\n'; }

  const Item& own_or_preset(const Item& own, std::string_view preset) const {
    return own.is_set() ? own : draft_.presets[preset];
  }

  // One of the ways in which Databricks starts the job.
  struct TriggerItem {
    std::string_view kind{};
    const Item* settings{};
    std::string path{};
    bool is_paused{};
  };

  // False if the job has triggers, and tablecue has none of them.
  bool gather_nodes() {
    std::vector<std::string> foreign;
    const auto gather = [&](const Item& trigger, const std::string& path) {
      trigger.as_map("trigger");
      // Old SDKs write `table`.
      for (const std::string_view kind : {"table_update", "table", "file_arrival", "periodic", "schedule"}) {
        if (!trigger[kind].is_set()) continue;
        nodes_.push_back({kind, &trigger[kind], fmt::format("{}.{}", path, kind), is_paused(trigger)});
        return draft_.leave_out_others(path, trigger, {kind, "pause_status"}, "tablecue has nothing like it");
      }
      if (std::string kinds = other_keys(trigger, "trigger", {"pause_status"}); !kinds.empty())
        foreign.push_back(std::move(kinds));
    };
    gather(job_["trigger"], path_ + ".trigger");
    if (const Item& schedule = job_["schedule"]; schedule.is_set())
      nodes_.push_back({"schedule", &schedule, path_ + ".schedule", is_paused(schedule)});
    const std::vector<Item>& listed = job_["triggers"].as_list("triggers");
    for (std::size_t index = 0; index < listed.size(); ++index)
      gather(listed[index], fmt::format("{}.triggers[{}]", path_, index));
    if (job_["continuous"].is_set()) foreign.emplace_back("continuous");
    if (foreign.empty()) return true;
    const std::string kinds = fmt::to_string(fmt::join(foreign, ", "));
    draft_.leave_out(
        path_, nodes_.empty()
                   ? fmt::format("the whole job, since its trigger is {}, and tablecue has nothing like it", kinds)
                   : fmt::format("its trigger {}. tablecue has nothing like it", kinds));
    return !nodes_.empty();
  }

  void write_trigger(bool has_no_runs) {
    if (nodes_.empty()) return;
    const bool are_all_paused = std::ranges::all_of(nodes_, &TriggerItem::is_paused);
    std::erase_if(nodes_, [&](const TriggerItem& node) {
      if (node.is_paused && !are_all_paused)
        draft_.leave_out(node.path, "it is paused, and a job in tablecue is paused only as a whole");
      return node.is_paused && !are_all_paused;
    });
    line(2, "trigger:");
    if (are_all_paused || has_no_runs) line(3, "pause_status: PAUSED");
    if (nodes_.size() > 1) line(3, "any_of:");
    for (const auto& [kind, settings, path, is_paused] : nodes_) {
      const std::string_view key = kind == "table" ? "table_update" : kind;
      nodes_.size() > 1 ? line(4, fmt::format("- {}:", key)) : line(3, fmt::format("{}:", key));
      level_ = nodes_.size() > 1 ? 6 : 4;
      if (key == "table_update") write_table_update(*settings, path);
      if (key == "file_arrival") write_file_arrival(*settings, path);
      if (key == "schedule") write_clock(*settings, path, {"quartz_cron_expression", "timezone_id"});
      if (key == "periodic") write_clock(*settings, path, {"interval", "unit"});
    }
  }

  // Both keys are the same in tablecue.
  void write_clock(const Item& settings, const std::string& path, const std::array<std::string_view, 2>& keys) {
    draft_.leave_out_others(path, settings, {keys[0], keys[1], "pause_status"}, "tablecue has nothing like it");
    if (!settings[keys[0]].is_set()) throw Mistake(settings.place, fmt::format("{} needs {}", path, keys[0]));
    for (const std::string_view key : keys) {
      if (!settings[key].is_set()) {
        if (key == "unit") throw Mistake(settings.place, path + " needs unit");
        continue;
      }
      check_clock_setting(settings[key], key);
      line(level_, fmt::format("{}: {}", key, scalar(carried_text(settings[key], key))));
    }
  }

  bool is_paused(const Item& trigger) const {
    const Item& status = own_or_preset(trigger["pause_status"], "trigger_pause_status");
    if (!status.is_set()) return draft_.bundle.is_development();
    return choice(status, "pause_status", {"UNPAUSED", "PAUSED"}) == "PAUSED";
  }

  // Empty for the default.
  std::string concurrent_runs(const Item& limit) const {
    if (!limit.is_set()) return draft_.bundle.is_development() ? "4" : "";
    return std::to_string(config::as_integer(limit.value("max_concurrent_runs"), 0, max_concurrent_runs));
  }

  void write_timers(const Item& trigger) {
    for (const std::string_view key : {"wait_after_last_change_seconds", "min_time_between_triggers_seconds"}) {
      if (trigger[key].is_set()) line(level_, fmt::format("{}: {}", key, seconds(trigger[key], key)));
    }
  }

  void write_table_update(const Item& update, const std::string& path) {
    draft_.leave_out_others(
        path, update,
        {"table_names", "condition", "wait_after_last_change_seconds", "min_time_between_triggers_seconds"},
        "tablecue has nothing like it");
    line(level_, "table_names:");
    std::set<TableName> seen;  // A target's list is joined to the job's, and often repeats it.
    for (const Item& item : update["table_names"].as_list("table_names")) {
      carried_text(item, "an item of table_names");
      const TableName table = config::as_table_name(item.value("an item of table_names"));
      if (seen.insert(table).second) line(level_ + 1, "- " + scalar(table.value));
    }
    if (seen.empty()) throw Mistake(update.place, "table_update needs table_names");
    std::ranges::copy_if(seen, std::back_inserter(tables_),
                         [&](const TableName& table) { return std::ranges::count(tables_, table) == 0; });
    draft_.tables.merge(seen);
    if (update["condition"].is_set()) {
      line(level_, "condition: " + choice(update["condition"], "condition", {"ANY_UPDATED", "ALL_UPDATED"}));
    }
    write_timers(update);
  }

  void write_file_arrival(const Item& arrival, const std::string& path) {
    draft_.leave_out_others(path, arrival,
                            {"url", "wait_after_last_change_seconds", "min_time_between_triggers_seconds"},
                            "tablecue has nothing like it");
    if (!arrival["url"].is_set()) throw Mistake(arrival.place, "file_arrival needs url");
    std::string url = carried_text(arrival["url"], "url");
    if (url.find("://") == std::string::npos || url.starts_with("dbfs:")) {
      draft_.leave_out(path + ".url",
                       quote(url) + " is a path inside Databricks. Fill in the storage location behind it");
      url = draft_.bundle.blank(fmt::format("{}_location{}", key_, ++locations_ > 1 ? std::to_string(locations_) : ""),
                                "The s3://, gs:// or abfss:// location behind " + quote(url));
    }
    line(level_, "url: " + scalar(url));
    write_timers(arrival);
  }

  void write_run() {
    const std::string description = fmt::format("The id that Databricks gave the bundle's job {}", shown(key_));
    line(2, "run:");
    line(3, "databricks:");
    line(4, R"(url: "${var.databricks_url}")");
    line(4, R"(token: "${env.DATABRICKS_TOKEN}")");
    line(4, "job_id: " + scalar(draft_.bundle.blank(key_ + "_job_id", description)));
    if (const Item& id = draft_.workspace.id; id.is_set())
      line(4, "workspace_id: " + scalar(carried_text(id, "the workspace's id")));
    // Databricks hands every job parameter to the tasks, and one that parses its arguments fails on a strange one.
    const auto is_document = [](const Item& parameter) { return parameter["name"].text == document_parameter; };
    if (std::ranges::none_of(job_["parameters"].as_list("parameters"), is_document)) {
      line(4, "pass_document: false");
      draft_.leave_out(path_, fmt::format("the run document, since the job declares no parameter {}. pass_document is "
                                          "false, so that no task fails on it",
                                          document_parameter));
    }
  }

  // One that is left out keeps its default in the Databricks job.
  void write_parameters() {
    std::map<std::string, std::string> parameters;  // A target's replace those of the same name.
    for (const Item& parameter : job_["parameters"].as_list("parameters")) {
      parameter.as_map("an item of parameters");
      if (!parameter["name"].is_set()) throw Mistake(parameter.place, "a parameter needs a name");
      const std::string name = carried_text(parameter["name"], "a parameter's name");
      config::as_name(parameter["name"].value("a parameter's name"));
      draft_.leave_out_others(path_ + ".parameters." + shown(name), parameter, {"name", "default"},
                              "tablecue has nothing like it");
      parameters.try_emplace(name);
      if (parameter["default"].is_set()) parameters[name] = carried_text(parameter["default"], "a parameter's default");
    }
    parameters.erase(std::string(document_parameter));  // Its default would take the document's place.
    bool is_first = true;
    for (const auto& [name, text] : parameters) {
      const std::string path = path_ + ".parameters." + shown(name);
      const bool needs_databricks = refers_to(
          text, {"job.id", "job.name", "job.run_id", "job.repair_count", "task.", "tasks.", "workspace.", "backfill."});
      if (needs_databricks && !refers_to(text, {"job.trigger."})) {
        draft_.leave_out(path, quote(text) + " is left for Databricks to fill in");
      } else if (const auto problems = check_references(text, {tables_}); !problems.empty()) {
        draft_.leave_out(path, problems.front());
      } else {
        if (needs_databricks) draft_.leave_out(path, "its references to the job or run give tablecue's ids and names");
        if (std::exchange(is_first, false)) line(2, "parameters:");
        line(3, "- name: " + scalar(name));
        line(4, "default: " + scalar(text));
      }
    }
  }

  void write_emails() {
    const Item& emails = job_["email_notifications"];
    const Names lists{"on_start", "on_success", "on_failure"};
    draft_.leave_out_others(path_ + ".email_notifications", emails, lists, "These stay with Databricks");
    bool is_first = true;
    for (const std::string_view list : lists) {
      if (emails[list].as_list(list).empty()) continue;
      if (std::exchange(is_first, false)) line(2, "email_notifications:");
      draft_.sends_mail = true;
      line(3, fmt::format("{}:", list));
      for (const Item& address : emails[list].items) line(4, "- " + scalar(carried_text(address, "a mail address")));
    }
  }

  // They are only shown, so one that needs a variable or does not fit is left out, and refuses nothing.
  void write_labels() {
    const auto fits = [&](const std::string& text, const std::string& key, std::size_t max_bytes) {
      const bool is_plain = text.size() <= max_bytes && text.find("${") == std::string::npos;
      if (!is_plain) draft_.leave_out(fmt::format("{}.{}", path_, key), "it is too long, or has a variable");
      return is_plain;
    };
    if (const std::string& text = job_["description"].text; !text.empty() && fits(text, "description", 16'384))
      line(2, "description: " + scalar(text));
    std::vector<std::string> tags;
    for (const auto& [key, value] : job_["tags"].members) {
      const std::string tag = value.text.empty() ? key : key + ":" + value.text;
      if (!trimmed(tag).empty() && !has_control_character(tag) && fits(tag, "tags." + shown(key), max_name_bytes))
        tags.push_back(tag);
    }
    if (!tags.empty()) line(2, "tags:");
    for (const std::string& tag : tags) line(3, "- " + scalar(tag));
  }

  void list_the_rest() {
    for (const auto& [list, destinations] : job_["webhook_notifications"].as_map("webhook_notifications")) {
      std::vector<std::string> ids;
      for (const Item& destination : destinations.as_list(list)) ids.push_back(shown(destination["id"].text));
      if (ids.empty()) continue;
      draft_.leave_out(fmt::format("{}.webhook_notifications.{}", path_, shown(list)),
                       fmt::format("{}. Only the workspace knows a destination's URL. Add it as {{url: ...}}",
                                   fmt::join(ids, ", ")));
    }
    if (const Item& enabled = job_["queue"]["enabled"];
        enabled.is_set() && !config::as_bool(enabled.value("enabled"))) {
      draft_.leave_out(path_ + ".queue", "tablecue never skips a run. Changes gather into the next one");
    }
    for (const Item& task : job_["tasks"].as_list("tasks")) {
      const std::string path = fmt::format("{}.tasks.{}", path_, shown(task["task_key"].text));
      if (task["max_retries"].is_set()) {
        draft_.leave_out(path + ".max_retries",
                         "Databricks still retries the task. tablecue's would repeat the whole job");
      }
      list_trigger_references(task, path);
    }
    draft_.leave_out_others(
        path_, job_,
        {"trigger", "parameters", "max_concurrent_runs", "timeout_seconds", "email_notifications",
         "webhook_notifications", "queue", "schedule", "continuous", "triggers", "description", "tags"},
        "These stay in the Databricks job");
  }

  void list_trigger_references(const Item& item, const std::string& path) {
    if (refers_to(item.text, {"job.trigger."})) {
      draft_.leave_out(path, quote(item.text) +
                                 " will not see the trigger once tablecue starts the job. Move it to a job parameter");
    }
    for (const Item& part : item.items) list_trigger_references(part, path);
    for (const auto& [key, member] : item.members) list_trigger_references(member, path + "." + shown(key));
  }

  Draft& draft_;
  const std::string& key_;
  std::string path_;
  Item job_;
  std::vector<TableName> tables_;
  std::vector<TriggerItem> nodes_;
  std::size_t level_{};  // Of the keys of the node that is being written.
  std::size_t locations_{};
};

void list_all_but_jobs(Draft& draft) {
  constexpr std::string_view why = "These concern the deployment only";
  const Item& root = draft.bundle.root();
  for (const auto& [kind, resources] : root["resources"].as_map("resources")) {
    if (kind != "jobs") draft.leave_out_others("resources." + shown(kind), resources, {}, "Only jobs are carried over");
  }
  if (root["python"].is_set() || root["experimental"]["python"].is_set()) {
    draft.leave_out("python", "jobs that Python code defines or changes are not seen");
  }
  draft.leave_out_others("bundle", root["bundle"], {"name", "target", "environment"}, why);
  draft.leave_out_others("workspace", root["workspace"], {"host", "workspace_id"}, why);
  draft.leave_out_others("presets", draft.presets, {"trigger_pause_status", "jobs_max_concurrent_runs"}, why);
  draft.leave_out_others("the top level", root, {"bundle", "workspace", "presets", "resources", "mode", "python"},
                         "tablecue has nothing like it");
  std::ranges::copy(draft.bundle.passed_over(), std::back_inserter(draft.left_out));
}

// Declares the blanks that `body` uses. One that only a task uses needs no value.
std::string variables_of(const std::string& body, const Bundle& bundle, const std::string& host) {
  std::set<std::string> used;
  for (auto at = body.find(variable_start); at != body.npos; at = body.find(variable_start, at)) {
    at += variable_start.size();
    used.insert(body.substr(at, body.find('}', at) - at));
  }
  std::string text;
  for (auto [name, description] : bundle.blanks()) {
    if (!used.contains(name)) continue;
    std::erase(description, '$');  // It may quote a blank that is not declared.
    text += fmt::format("  {}:\n    description: {}\n", name, scalar(description));
    if (name == "databricks_url" && !host.empty()) text += fmt::format("    default: {}\n", scalar(host));
  }
  return text.empty() ? "" : "variables:\n" + text + "\n";
}

std::string configuration_of(Draft& draft) {
  Bundle& bundle = draft.bundle;
  Item name = bundle.resolve(bundle.root()["bundle"]["name"]);
  if (!name.is_set()) throw Mistake(bundle.root().place, "the bundle needs bundle.name");
  const std::string label = carried_text(name, "bundle.name");
  name.text += "-" + bundle.target();
  config::as_name(name.value("bundle.name with the target"));
  const Item& host = draft.workspace.host;
  const std::string url = host.is_set() && !has_blank(host) ? carried_text(host, "workspace.host") : "";

  std::string body = fmt::format("instance: {}\n\n", scalar(carried_text(name, "the target's name")));
  if (draft.sends_mail) {
    body += fmt::format("smtp:\n  url: {}\n  from: {}\n\n",
                        scalar(bundle.blank("smtp_url", "The mail server, such as smtp://mail.example.com:587")),
                        scalar(bundle.blank("smtp_from", "The address that alerts come from")));
  }
  if (!draft.tables.empty()) {
    body +=
        "catalogs:\n  workspace:\n    kind: unity\n    url: \"${var.databricks_url}\"\n    token: "
        "\"${env.DATABRICKS_TOKEN}\"\n";
    if (const Item& id = draft.workspace.id; id.is_set())
      body += fmt::format("    workspace_id: {}\n", scalar(carried_text(id, "the workspace's id")));
    body += "\n# The catalog tells where each is, or which tables it stands for if it is a view.\ntables:\n";
    for (const TableName& table : draft.tables)
      body += fmt::format("  {}: {{catalog: workspace}}\n", scalar(table.value));
    body += "\n";
  }
  body += draft.jobs.empty() ? "jobs: {}\n" : "jobs:\n" + draft.jobs;

  std::string head = fmt::format(
      "# From the Databricks bundle {}, target {}.\n"
      "# Give each variable a default or a --var, and set DATABRICKS_TOKEN. Pause these jobs' triggers in Databricks,\n"
      "# or each change and tick runs twice. Databricks also goes on sending its own notifications.\n",
      shown(label), shown(bundle.target()));
  if (!draft.left_out.empty()) head += "#\n# Not carried over:\n";
  for (const std::string& sentence : draft.left_out) head += fmt::format("# - {}\n", sentence);
  return head + "\n" + variables_of(body, bundle, url) + body;
}

}  // namespace
}  // namespace bundle

ImportedBundle import_bundle(const std::filesystem::path& folder, const std::string& target, const TextMap& variables) {
  bundle::Files files;
  try {
    bundle::Bundle source(files, folder, target, variables);
    source.blank("databricks_url", "The workspace's address");
    bundle::Draft draft{source, source.resolve(source.root()["presets"]), bundle::workspace_of(source)};
    for (const auto& [key, job] : source.root()["resources"]["jobs"].as_map("resources.jobs")) {
      bundle::JobImporter(draft, key, job).write();
    }
    bundle::list_all_but_jobs(draft);
    std::ranges::copy(files.repeated_keys(), std::back_inserter(draft.left_out));
    std::string configuration = bundle::configuration_of(draft);
    return {std::move(configuration), std::move(draft.left_out)};
  } catch (const config::Mistake& mistake) {
    throw std::runtime_error(fmt::format("{}: {}", files.describe(mistake.place()), mistake.what()));
  }
}

}  // namespace tablecue
