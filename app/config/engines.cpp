#include "app/config/engines.h"

#include <algorithm>
#include <array>
#include <set>

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <fmt/format.h>

#include "app/config/outbound.h"
#include "app/config/target.h"
#include "base/environment.h"
#include "base/text.h"
#include "rules/definition/secrets.h"
#include "rules/run/references.h"

namespace tablecue::config {
namespace {

namespace json = boost::json;

constexpr auto required = Key::Presence::required;
constexpr std::size_t max_spec_depth = 24;
constexpr std::size_t max_spec_bytes = std::size_t{1} << 20;
constexpr std::int64_t shortest_job_ttl_seconds = 60;

// The fields of a Job's spec under which 1 and true are text. Elsewhere they are a number and a truth value.
constexpr auto text_fields = std::to_array<std::string_view>(
    {"annotations", "args", "command", "hostname", "image", "key", "labels", "matchLabels", "name", "nodeSelector",
     "options", "path", "prefix", "subPath", "subdomain", "value", "volumeAttributes"});

std::string as_fixed_name(const Value& value) {
  if (has_reference(as_name(value))) value.refuse("cannot hold a reference");
  return std::string(trimmed(value.text));
}

std::string as_deployment(const Value& value) {
  std::string name = as_fixed_name(value);
  const bool is_id = name.size() == 36 && name.find_first_not_of("0123456789abcdefABCDEF-") == std::string::npos;
  const bool is_pair = std::ranges::count(name, '/') == 1 && !name.starts_with('/') && !name.ends_with('/');
  if (!is_id && !is_pair) value.refuse_as("Write FLOW/DEPLOYMENT, or the deployment's id");
  return name;
}

std::string as_job_id(const Value& value) {
  const auto id = to_number(trimmed(value.text));
  if (!id || *id <= 0) value.refuse_as("Write the job's number, which its page in the workspace shows as Job ID");
  return std::to_string(*id);
}

std::string as_wait(const Value& value) { return fmt::format("{}", as_number(value, 0.05, 86'400, "seconds")); }

std::string as_truth(const Value& value) { return as_bool(value) ? "true" : "false"; }

std::string as_conf_form(const Value& value) {
  return as_choice(value, {"document", "params"}) == 0 ? "document" : "params";
}

// Until then, a start that was held up on its way finds the Job and does not make it again.
std::string as_keep_time(const Value& value) { return fmt::format("{}", as_number(value, 1, max_seconds, "seconds")); }

json::value typed(const Value& value) {
  const std::string& text = value.text;
  const std::string word = ascii_lower(text);
  if (word == "true" || word == "false") return word == "true";
  // A file's mode is written in octal.
  if (const auto number = to_number(text, text.starts_with('0') ? 8 : 10)) return *number;
  return json::string(value.stored_text());
}

class EngineReader {
 public:
  EngineReader(Reader& reader, const Value& map, const Surroundings& around, const ReadValue& check_references)
      : reader_(reader), map_(map), around_(around), check_references_(check_references) {}

  EngineTarget read(EngineTarget::Kind kind) {
    target_.kind = kind;
    switch (kind) {
      case EngineTarget::Kind::airflow:
        read_keys(text_setting("dag_id", as_fixed_name, required), text_setting("username", as_credential),
                  text_setting("password", as_credential), setting("conf", as_conf_form),
                  setting("settle_seconds", as_wait));
        break;
      case EngineTarget::Kind::temporal:
        read_keys(text_setting("namespace", as_fixed_name), text_setting("workflow_type", as_fixed_name, required),
                  text_setting("task_queue", as_fixed_name, required), setting("terminate_after_seconds", as_wait),
                  setting("assume_ended", as_truth));
        break;
      case EngineTarget::Kind::prefect:
        read_keys(text_setting("deployment", as_deployment, required), text_setting("username", as_credential),
                  text_setting("password", as_credential), setting("settle_seconds", as_wait),
                  setting("assume_ended", as_truth));
        break;
      case EngineTarget::Kind::databricks:
        read_keys(setting("job_id", as_job_id, required), text_setting("client_id", as_credential),
                  text_setting("client_secret", as_credential), text_setting("workspace_id", as_fixed_name),
                  text_setting("account_id", as_fixed_name), setting("pass_document", as_truth),
                  setting("settle_seconds", as_wait), setting("assume_ended", as_truth));
        break;
      case EngineTarget::Kind::kubernetes:
        read_keys(text_setting("namespace", as_fixed_name), setting("keep_finished_seconds", as_keep_time),
                  Key{"spec", [this](const Value& value) { read_job_spec(value); }, required});
        break;
    }
    check_credentials();
    return std::move(target_);
  }

 private:
  Key setting(std::string_view name, std::function<std::string(const Value&)> read, Key::Presence presence = {}) {
    return {name,
            [this, name, read = std::move(read)](const Value& value) {
              given_.insert(name);
              target_.settings[std::string(name)] = read(value);
            },
            presence};
  }

  // Text may be a secret. Numbers, truth values and paths are none, so they are stored as they were read.
  Key text_setting(std::string_view name, std::string (*read)(const Value&), Key::Presence presence = {}) {
    return setting(name, [read](const Value& value) { return value.stored(read(value)); }, presence);
  }

  // With the keys that every engine takes.
  template <class... Keys>
  void read_keys(const Keys&... own) {
    const auto as_file = [this](const Value& value) { return as_path(value, around_.folder); };
    Outbound outbound = around_.outbound;
    reader_.read_keys(
        map_,
        {Key{"url", [this](const Value& value) { target_.url = value.stored(as_base_url(value)); }, required}, own...,
         text_setting("token", as_credential), setting("token_file", as_file), text_setting("ui_url", as_base_url),
         setting("poll_seconds", as_wait), setting("stop_wait_seconds", as_wait)},
        outbound_keys(outbound, around_.folder));
    for (const auto& [name, text] : TextMap{{"proxy", outbound.proxy},
                                            {"no_proxy", outbound.no_proxy},
                                            {"ca_file", outbound.ca_file},
                                            {"client_certificate", outbound.client_certificate},
                                            {"client_key", outbound.client_key}}) {
      if (!text.empty()) target_.settings[name] = text;
    }
  }

  void check_credentials() const {
    for (const auto& [name, secret] : {std::pair("username", "password"), std::pair("client_id", "client_secret")}) {
      if (given_.contains(name) != given_.contains(secret)) {
        map_.refuse(fmt::format("takes both {} and {}, or neither", name, secret));
      }
    }
    std::vector<std::string_view> ways;
    for (const std::string_view way : {"token", "token_file", "username", "client_id"}) {
      if (given_.contains(way)) ways.push_back(way);
    }
    if (ways.size() > 1) map_.refuse(fmt::format("takes one credential, but has {}", fmt::join(ways, " and ")));
  }

  void read_job_spec(const Value& value) {
    const json::value spec = to_json(value, false, 0);
    json::error_code ignored;
    const json::value* const containers = spec.find_pointer("/template/spec/containers", ignored);
    if (containers == nullptr || !containers->is_array() || containers->get_array().empty()) {
      value.refuse("needs a list at template.spec.containers. Write what stands under `spec` in a Job's manifest");
    }
    const json::value* const ttl = spec.find_pointer("/ttlSecondsAfterFinished", ignored);
    if (ttl != nullptr && ttl->is_int64() && ttl->get_int64() < shortest_job_ttl_seconds) {
      value.refuse(fmt::format("has a ttlSecondsAfterFinished under {}, so a Job could be gone before its end is seen",
                               shortest_job_ttl_seconds));
    }
    if (ttl != nullptr && given_.contains("keep_finished_seconds")) {
      value.refuse("has a ttlSecondsAfterFinished, which cannot stand beside keep_finished_seconds");
    }
    target_.spec = json::serialize(spec);
    if (json_with_secrets(target_.spec, environment_variable).size() > max_spec_bytes)
      value.refuse(fmt::format("is over {} MiB", max_spec_bytes >> 20));
  }

  json::value to_json(const Value& value, bool is_text, std::size_t depth) {
    if (depth > max_spec_depth) value.refuse(fmt::format("nests deeper than {} levels", max_spec_depth));
    if (value.node.kind == Node::Kind::null) return nullptr;
    if (value.node.kind == Node::Kind::list) {
      json::array items;
      reader_.read_items(value, [&](const Value& item) { items.push_back(to_json(item, is_text, depth + 1)); });
      return items;
    }
    if (value.node.kind == Node::Kind::map) {
      std::map<std::string, json::value> members;  // Sorted, as in a stored definition.
      reader_.read_entries(value, "a key in spec", [&](const Entry& entry) {
        const std::string& key = entry.key.text;
        if (has_reference(key)) entry.key.refuse("cannot hold a reference");
        // Of the two fields named `values`, that of onExitCodes holds numbers.
        const bool holds_text = is_text || std::ranges::find(text_fields, key) != text_fields.end() ||
                                key.ends_with("Name") || (key == "values" && value.label != "onExitCodes");
        members[key] = to_json(reader_.value_of(entry.value, entry.key.written.value_or(key)), holds_text, depth + 1);
      });
      return json::object(members.begin(), members.end());
    }
    as_text(value);
    check_references_(value);
    return is_text ? json::value(json::string(value.stored_text())) : typed(value);
  }

  Reader& reader_;
  const Value& map_;
  const Surroundings& around_;
  const ReadValue& check_references_;
  EngineTarget target_;
  std::set<std::string_view> given_;  // Those with a mistake too, so that it causes no second one.
};

}  // namespace

EngineTarget read_engine(Reader& reader, EngineTarget::Kind kind, const Value& map, const Surroundings& around,
                         const ReadValue& check_references) {
  return EngineReader(reader, map, around, check_references).read(kind);
}

}  // namespace tablecue::config
