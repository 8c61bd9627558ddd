#include "tests/rules/story.h"

#include <sstream>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value_from.hpp>
#include <fmt/format.h>

#include "app/config/load.h"
#include "base/text.h"
#include "http/api/api.h"
#include "rules/calendar/zone.h"
#include "storage/records/keys.h"
#include "storage/records/records.h"
#include "tests/world/world.h"

namespace tablecue::testing {
namespace {

namespace json = boost::json;
using Words = std::vector<std::string>;

Words split(const std::string& text, char separator) {
  Words parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) {
    if (!trimmed(part).empty()) parts.emplace_back(trimmed(part));
  }
  return parts;
}

Duration parse_seconds(const std::string& text) {
  return std::chrono::round<Duration>(std::chrono::duration<double>(std::stod(text)));
}

std::string plain(const json::value& value) {
  return value.is_string() ? std::string(value.get_string()) : json::serialize(value);
}

// Words such as name=value or name, which stands for name=true.
json::object fields_of(const Words& words, std::size_t first) {
  json::object fields;
  for (std::size_t index = first; index < words.size(); ++index) {
    const auto equals = words[index].find('=');
    const std::string text = equals == std::string::npos ? "true" : words[index].substr(equals + 1);
    std::error_code error;
    const json::value value = json::parse(text, error);
    fields[words[index].substr(0, equals)] = error ? json::value(text) : value;
  }
  return fields;
}

// "a(4,7]* b(2,2]", where a star marks an updated table.
std::string ranges_of(const json::value& run) {
  Words parts;
  for (const auto& [table, range] : run.at("tables").as_object()) {
    const bool numbered = !range.at("version").is_null();
    parts.push_back(
        fmt::format("{}({},{}]{}", std::string_view(table), plain(range.at(numbered ? "from_version" : "from_id")),
                    plain(range.at(numbered ? "version" : "id")), range.at("updated").as_bool() ? "*" : ""));
  }
  return fmt::format("{}", fmt::join(parts, " "));
}

// The ranges, and the partition or the window.
std::string work_of(const json::value& run) {
  Words parts;
  if (!run.at("tables").as_object().empty()) parts.push_back(ranges_of(run));
  if (!run.at("partition").is_null()) {
    parts.push_back("for " + plain(run.at("partition")));
  } else if (!run.at("window").is_null()) {
    parts.push_back(
        fmt::format("{} to {}", plain(run.at_pointer("/window/start")), plain(run.at_pointer("/window/end"))));
  }
  return parts.empty() ? "nothing" : fmt::to_string(fmt::join(parts, ", "));
}

}  // namespace

class Story::Stage final : public Host {
 public:
  Stage() {
    world_.disk.on_write = [this](const Batch& batch) { note_writes(batch); };
    world_.machine.on_start = [this](const Attempt& attempt) { note_start(attempt); };
    world_.machine.on_adopt = [this](const Attempt& attempt) { say("adopt " + attempt.id.key.value); };
    world_.machine.name = "A";
    idle_machine_ = world_.machine;
    start(std::nullopt);
  }

  Words play(const std::string& command) {
    const Words words = split(command, ' ');
    const std::string& verb = words.front();
    const std::string rest(trimmed(command.substr(verb.size())));
    if (!define(verb, rest) && !send(verb, rest, words) && !pass_time(verb, words) && !operate(verb, words) &&
        !play_nodes(verb, words) && !show(verb, words)) {
      throw std::invalid_argument("unknown command: " + command);
    }
    rest_and_finish_runs();
    Words lines = std::exchange(answers_, {});
    for (std::string& event : std::exchange(events_, {})) lines.push_back(std::move(event));
    for (std::string& line : lines) {
      for (std::size_t index = 0; index < runs_.size(); ++index) {
        const std::string& key = runs_[index].value;
        for (auto at = line.find(key); at != std::string::npos; at = line.find(key)) {
          line.replace(at, key.size(), fmt::format("r{}", index + 1));
        }
      }
    }
    return lines;
  }

  void in_background(std::function<void()> work) override { work(); }
  void require_disk_space() override {}
  std::shared_ptr<const Locations> locations() const override { return std::make_shared<Locations>(config_.tables); }
  FeedActivity& feed_activity() override { return feed_activity_; }
  Vitals vitals() const override { return {}; }
  std::string reload(AuditEntry /*act*/) override { throw std::logic_error("a story reloads by itself"); }
  void back_up(const std::filesystem::path& /*folder*/) override { throw std::logic_error("a story has no files"); }
  std::string simulate(const std::string& /*body*/) const override { throw std::logic_error("a story is one"); }
  std::optional<std::string> output_of(const AttemptId& /*id*/) const override { return std::nullopt; }

 private:
  bool define(const std::string& verb, const std::string& rest) {
    const std::string name = rest.substr(0, rest.find(':'));
    const std::string body = rest.substr(std::min(rest.size(), name.size() + 1));
    if (verb == "table" || verb == "view" || verb == "pool") {
      sections_[verb + "s"][name] = "{" + body + "}";
    } else if (verb == "job") {
      Words parts = split(body, '|');
      parts.resize(3);
      const std::string run = parts[1].find("run:") == std::string::npos ? "run: {command: [job]}, " : "";
      sections_["jobs"][name] =
          fmt::format("{{trigger: {{table_update: {{{}}}, {}}}, {}{}}}", parts[0], parts[2], run, parts[1]);
      if (const auto at = parts[1].find("renamed_from: "); at != std::string::npos) {
        sections_["jobs"].erase(split(split(parts[1].substr(at), ',').front(), ' ').back());
      }
    } else if (verb == "trigger") {
      const std::size_t bar = std::min(body.find('|'), body.size());
      const std::string trigger =
          trimmed(body.substr(0, bar)).empty() ? "" : fmt::format("trigger: {{{}}}, ", body.substr(0, bar));
      const std::string keys = body.substr(std::min(bar + 1, body.size()));
      sections_["jobs"][name] = fmt::format(
          "{{{}{}{}}}", trigger, keys.find("run:") == std::string::npos ? "run: {command: [job]}, " : "", keys);
    } else if (verb == "limit") {
      sections_["limits"][name] = body;
      return pass_time("crash", {});
    } else if (verb == "remove") {
      sections_["jobs"].erase(name);
    } else {
      return false;
    }
    load();
    world_.reload(config_);
    return true;
  }

  bool send(const std::string& verb, const std::string& rest, const Words& words) {
    json::value reply;
    if (verb == "commit") {
      json::array items;
      for (const std::string& item : split(rest, ';')) {
        const Words parts = split(item, ' ');
        const bool has_version = parts.size() > 1 && parts[1].find('=') == std::string::npos;
        json::object commit = fields_of(parts, has_version ? 2 : 1);
        commit["table"] = parts[0];
        for (const char* const column : {"day", "hour"}) {
          const json::value* const values = commit.if_contains(column);
          if (values == nullptr) continue;
          json::array partitions;
          for (const std::string& value : split(plain(*values), ','))
            partitions.emplace_back(json::object{{column, value}});
          commit["partitions"] = std::move(partitions);
        }
        if (const json::value* const names = commit.if_contains("in")) {
          json::array partitions;
          for (const std::string& name : split(plain(*names), ','))
            partitions.push_back(json::value_from(dimensions_of(name)));
          commit["partitions"] = std::move(partitions);
        }
        if (has_version) commit["version"] = parts[1];
        items.push_back(std::move(commit));
      }
      reply = call("POST", "v1/commits", json::serialize(items));
    } else if (verb == "s3") {
      reply = call(
          "POST", "v1/feeds/s3",
          fmt::format(
              R"({{"Records": [{{"eventSource": "aws:s3", "eventName": "{}", "eventTime": "{}", "s3": {{"bucket": {{"name": "lake"}},
              "object": {{"key": "{}/_delta_log/{:0>20}.json", "sequencer": "{}"}}}}}}]}})",
              words.at(1) == "put" ? "ObjectCreated:Put" : "ObjectRemoved:Delete",
              format_time(world_.wall() - parse_seconds(words.size() > 5 ? words[5] : "0")), words.at(2), words.at(3),
              words.at(4)));
    } else {
      return false;
    }
    if (reply.is_null()) return true;
    for (const auto& [name, count] : reply.as_object()) {
      if (name != "accepted" && count != 0)
        answers_.push_back(fmt::format("{} {}", std::string_view(name), plain(count)));
    }
    return true;
  }

  bool pass_time(const std::string& verb, const Words& words) {
    if (verb == "advance") {
      for (Duration left = parse_seconds(words.at(1)); left > Duration::zero(); rest_and_finish_runs()) {
        left -= world_.advance_at_most(left);
      }
    } else if (verb == "jump-clock") {
      const auto time = read_time(words.at(1));
      world_.wall_error += time ? *time - world_.wall() : parse_seconds(words.at(1));
      world_.advance_at_most({});
    } else if (verb == "sweep") {
      world_.sweep(parse_seconds(words.at(1)));
    } else if (verb == "crash" || verb == "power-cut" || verb == "restore" || verb == "lose-files") {
      world_.crash();
      if (verb == "lose-files") world_.machine.lose_files();
      if (verb == "power-cut" || verb == "restore") world_.machine.lose_power();
      if (words.size() > 1) world_.monotonic += parse_seconds(words[1]);
      start(verb == "restore" ? std::optional<std::string>("restored") : std::nullopt);
    } else {
      return false;
    }
    return true;
  }

  bool play_nodes(const std::string& verb, const Words& words) {
    if (verb == "takeover") {
      world_.crash();
      world_.has_other_nodes = true;
      machines_[world_.machine.name] = world_.machine;
      world_.machine = machines_.try_emplace(words.at(1), idle_machine_).first->second;
      world_.machine.name = words[1];
      start(words.size() > 2 ? std::optional(words[2]) : std::nullopt);
    } else if (verb == "report") {
      const auto state = parse_run_state(words.at(2));
      const auto outcome = state ? std::optional(Outcome{*state, "so it goes"}) : std::nullopt;
      world_.scheduler().take_report({last_attempts_.at(key_of(words[1])).id, outcome});
    } else if (verb == "drain") {
      world_.scheduler().drain_commands({[this](const Result<std::size_t>& running) {
        answers_.push_back(fmt::format("{} running", std::get<std::size_t>(running)));
      }});
    } else {
      return false;
    }
    return true;
  }

  bool operate(const std::string& verb, const Words& words) {
    if (verb == "hold-runs") {
      holds_runs_ = true;
    } else if (verb == "end") {
      const RunKey key = key_of(words.at(1));
      world_.machine.end(last_attempts_.at(key).id,
                         {.state = parse_run_state(words.at(2)).value(), .message = "so it goes"});
    } else if (verb == "retry" || verb == "cancel" || verb == "resolve" || verb == "callback") {
      const RunKey key = key_of(words.at(1));
      const std::string token = verb != "callback" ? ""
                                : words.size() > 3 ? words[3]
                                                   : last_attempts_.at(key).callback_token;
      call("POST", fmt::format("v1/runs/{}/{}", key, words.size() > 2 ? "resolve" : verb),
           words.size() > 2 ? fmt::format(R"({{"state": "{}"}})", words[2]) : "", token);
    } else if (verb == "pause" || verb == "resume") {
      call("POST", fmt::format("v1/jobs/{}/{}", words.at(1), verb));
    } else if (verb == "skip") {
      const json::value reply = call("POST", fmt::format("v1/jobs/{}/skip", words.at(1)));
      for (const json::value& run : reply.at("runs").as_array())
        answers_.push_back(fmt::format("skipped as {}: {}", plain(run.at("key")), work_of(run)));
    } else if (verb == "reset") {
      call("POST", fmt::format("v1/tables/{}/reset", words.at(1)));
    } else if (verb == "force") {
      const json::value reply =
          call("POST", fmt::format("v1/jobs/{}/runs", words.at(1)), json::serialize(with_keys(fields_of(words, 2))));
      if (!reply.is_null()) note_forced(reply);
    } else if (verb == "backfill") {
      json::object body = fields_of(words, 4);
      body["partitions"] = {{"from", words.at(2)}, {"to", words.at(3)}};
      const json::value reply = call("POST", fmt::format("v1/jobs/{}/runs", words[1]), json::serialize(body));
      if (!reply.is_null()) note_forced(reply);
    } else if (verb == "cancel-backfill") {
      answers_.push_back(plain(call("POST", fmt::format("v1/backfills/{}/cancel", last_forced_)).at("counts")));
    } else if (verb == "show-backfill") {
      const json::value status = call("GET", "v1/backfills/" + last_forced_);
      answers_.push_back(fmt::format("total={} waiting={} blocked={} done={}", plain(status.at("total")),
                                     plain(status.at("waiting")), plain(status.at("blocked")),
                                     plain(status.at("done"))));
    } else if (verb == "trace") {
      const json::value reply =
          call("GET", fmt::format("v1/tables/{}/trace", words.at(1)), "", "", {{"version", words.at(2)}});
      if (reply.is_null()) return true;
      for (const json::value& job : reply.at("jobs").as_array()) answers_.push_back(plain(job));
    } else {
      return false;
    }
    return true;
  }

  json::object with_keys(json::object fields) const {
    for (auto& field : fields) {
      if (field.key() == "repeat" || field.key() == "fingerprint") field.value() = key_of(plain(field.value())).value;
    }
    return fields;
  }

  void note_forced(const json::value& reply) {
    last_forced_ = plain(reply.at("id"));
    if (!reply.as_object().contains("runs"))
      return answers_.push_back(
          fmt::format("forced {}, of which {} held", plain(reply.at("total")), plain(reply.at("held"))));
    Words runs;
    for (const json::value& run : reply.at("runs").as_array()) {
      runs.push_back(plain(run.at(run.at("key").is_null() ? "partition" : "key")));
      if (!run.at("message").is_null()) runs.back() += fmt::format(" ({})", plain(run.at("message")));
    }
    answers_.push_back(fmt::format("forced {}", runs.empty() ? "nothing" : fmt::to_string(fmt::join(runs, ", "))));
  }

  // "show job j state why" prints those fields; "list tables/a/commits version runs" does so for each item.
  bool show(const std::string& verb, const Words& words) {
    const auto print = [&](const json::value& item, std::size_t first_field) {
      Words parts;
      for (std::size_t index = first_field; index < words.size(); ++index) {
        parts.push_back(words[index] == "ranges" ? ranges_of(item) : words[index] + "=" + plain(item.at(words[index])));
      }
      answers_.push_back(fmt::format("{}", fmt::join(parts, " ")));
    };
    if (verb == "show") {
      const std::string name = words.at(1) == "run" ? key_of(words.at(2)).value : words.at(2);
      if (const json::value item = call("GET", fmt::format("v1/{}s/{}", words[1], name)); !item.is_null())
        print(item, 3);
    } else if (verb == "list") {
      Words path = split(words.at(1), '/');
      if (path.size() > 1 && path[0] == "runs") path[1] = key_of(path[1]).value;
      const json::value page = call("GET", fmt::format("v1/{}", fmt::join(path, "/")));
      for (const json::value& item : page.at(path.back()).as_array()) print(item, 2);
    } else {
      return false;
    }
    return true;
  }

  // Null if it is refused, which is noted.
  json::value call(std::string method, const std::string& path, std::string body = "", const std::string& token = "",
                   TextMap query = {}) {
    std::optional<Response> response;
    const Services services{world_.scheduler(), world_.journal(), world_.disk, world_, *this, job_index_, metrics_};
    try {
      handle_request(services,
                     {.method = std::move(method),
                      .path = split(path, '/'),
                      .query = std::move(query),
                      .headers = {{"tablecue-callback-token", token}},
                      .body = std::move(body)},
                     [&](Response given) { response = std::move(given); });
    } catch (const Refusal& refusal) {
      response = error_response(refusal);
    }
    world_.come_to_rest();
    json::value reply = json::parse(response.value().body);
    if (response->status == 200) return reply;
    answers_.push_back(fmt::format("{}: {}", response->status, plain(reply.at_pointer("/error/message"))));
    return nullptr;
  }

  void load() {
    std::string text;
    for (const auto& [section, entries] : sections_) {
      text += section + (entries.empty() ? ": {}\n" : ":\n");
      for (const auto& [name, value] : entries) text += fmt::format("  {}: {}\n", name, value);
    }
    config_ = load_config_text(text, "/story/tablecue.yaml", {});
  }

  void start(const std::optional<std::string>& restore_note) {
    load();
    world_.start(config_, restore_note);
    world_.come_to_rest();
  }

  void rest_and_finish_runs() {
    for (world_.come_to_rest(); !holds_runs_ && !world_.machine.running().empty(); world_.come_to_rest()) {
      world_.machine.end(world_.machine.running().front()->attempt.id, {.state = RunState::succeeded});
    }
  }

  void note_start(const Attempt& attempt) {
    const json::value run = json::parse(attempt.document);
    std::string line = fmt::format("start {} of {}: {}", attempt.id.key, plain(run.at("job")), work_of(run));
    if (run.at("cause") != "table_update") line += ", " + plain(run.at("cause"));
    if (run.at("cause") == "deadline") line += ", missing " + plain(run.at("missing"));
    if (run.at("revision") != 1) line += ", revision " + plain(run.at("revision"));
    if (attempt.id.attempt > 1) line += fmt::format(", attempt {} as {}", attempt.id.attempt, attempt.idempotency_key);
    if (run.at("attempt") != attempt.id.attempt) line += ", with the document of attempt " + plain(run.at("attempt"));
    const auto* const command = std::get_if<CommandTarget>(&attempt.target);
    if (command != nullptr && command->arguments.front() == "echo")
      line += fmt::format(": {}", fmt::join(command->arguments, " "));
    say(line);
    last_attempts_[attempt.id.key] = attempt;
  }

  void note_writes(const Batch& batch) {
    auto writes = batch.writes;
    std::ranges::stable_sort(writes, {}, &Batch::Write::key);  // Runs are named in the order of their numbers.
    for (const auto& [key, value] : writes) {
      const auto kind = static_cast<keys::Kind>(key.front());
      if (value && kind == keys::Kind::alert) say("alert: " + decode<Alert>(*value).message);
      if (value && kind == keys::Kind::run_order && std::ranges::count(runs_, RunKey{*value}) == 0)
        runs_.push_back({*value});
    }
  }

  void say(const std::string& event) {
    events_.push_back(fmt::format("at {}: {}", format_duration(world_.monotonic), event));
  }

  RunKey key_of(const std::string& short_name) const { return runs_.at(std::stoul(short_name.substr(1)) - 1); }

  World world_;
  Machine idle_machine_;
  std::map<std::string, Machine> machines_;  // Of the nodes that have led.
  std::map<std::string, TextMap> sections_{
      {"tables", {{"a", "{}"}, {"b", "{}"}, {"c", "{}"}, {"d", "{location: 's3://lake/d'}"}}}};
  Config config_;
  FeedActivity feed_activity_;
  JobIndex job_index_;
  Metrics metrics_;
  bool holds_runs_{};
  std::string last_forced_;
  std::vector<RunKey> runs_;
  std::map<RunKey, Attempt> last_attempts_;
  Words answers_;
  Words events_;
};

Story::Story() : stage_(std::make_unique<Stage>()) {}

Story::~Story() = default;

std::vector<std::string> Story::play(const std::string& command) { return stage_->play(command); }

}  // namespace tablecue::testing
