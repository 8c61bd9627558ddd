#include "app/config/target.h"

#include <algorithm>
#include <array>
#include <memory>
#include <set>

#include <curl/curl.h>
#include <fmt/core.h>

#include "app/config/engines.h"
#include "app/config/outbound.h"
#include "base/environment.h"
#include "base/text.h"
#include "rules/definition/secrets.h"
#include "rules/run/references.h"

namespace tablecue::config {
namespace {

constexpr std::array<std::string_view, 4> own_headers{"idempotency-key", "tablecue-callback-token", "content-length",
                                                      "transfer-encoding"};
constexpr std::array<std::string_view, 6> own_variables{
    "TABLECUE_RUN_FILE", "TABLECUE_RUN_KEY",        "TABLECUE_JOB",
    "TABLECUE_ATTEMPT",  "TABLECUE_UPDATED_TABLES", "TABLECUE_PARTITION"};

// The URL is never shown, since it may carry a password or token.
std::string as_url(const Value& value) {
  const std::string_view text = trimmed(as_text(value));
  const auto scheme_end = std::min(text.find("://"), text.size());
  const std::string scheme = ascii_lower(text.substr(0, scheme_end));
  if (scheme_end == text.size() || (scheme != "http" && scheme != "https")) {
    value.refuse("must start with http:// or https://");
  }
  const std::string_view rest = text.substr(scheme_end + 3);
  const std::string_view authority = rest.substr(0, rest.find_first_of("/?#"));
  if (authority.empty()) value.refuse("has no host");
  if (authority.find("{{") != std::string_view::npos) {
    value.refuse("has a reference in its host or port. The daemon connects only to addresses that the file names");
  }
  return fmt::format("{}://{}", scheme, rest);
}

class TargetReader {
 public:
  TargetReader(Reader& reader, const ReadValue& check_references)
      : reader_(reader), check_references_(check_references) {}

  std::vector<std::string> arguments(const Value& command) {
    if (command.node.kind == Node::Kind::text) {
      if (trimmed(as_text(command)).empty()) command.refuse("is empty");
      if (has_reference(command.text)) {
        command.refuse(
            "is a string for the shell, which would run a reference's value as code. Use the list form, "
            "or pass the reference through env");
      }
      return {"/bin/sh", "-c", command.stored_text()};
    }
    if (command.node.kind != Node::Kind::list) command.refuse_as("Write a list of arguments, or a string");
    if (command.node.size == 0) command.refuse("is empty");
    std::vector<std::string> arguments;
    arguments.reserve(command.node.size);
    reader_.read_items(command, [&](const Value& item) {
      arguments.push_back(with_references(item));
      if (arguments.size() == 1 && item.text.empty()) command.refuse("names no program");
    });
    return arguments;
  }

  TextMap environment(const Value& map) {
    TextMap env;
    reader_.read_entries(map, "a name in env", [&](const Entry& entry) {
      const std::string& name = entry.key.text;
      if (!is_word(name, "_") || (name.front() >= '0' && name.front() <= '9')) {
        entry.key.refuse_as("Write letters, digits and _, with no digit first");
      }
      if (std::ranges::find(own_variables, name) != own_variables.end()) {
        entry.key.refuse_as("tablecue sets that variable itself");
      }
      env[name] = with_references(reader_.value_of(entry.value, "env " + entry.key.shown()));
    });
    return env;
  }

  HttpTarget http(const Value& map, const Surroundings& around) {
    HttpTarget http{.outbound = around.outbound};
    const auto read_url = [&](const Value& value) {
      const std::string url = as_url(value);
      check_references_(value);
      check_url_syntax(value, expand_references(url, Run{}, Landing::url));
      http.url = value.stored(url);
    };
    reader_.read_keys(map,
                      {{"url", read_url, Key::Presence::required},
                       {"headers", [&](const Value& value) { http.headers = headers(value); }},
                       {"wait_for_callback", [&](const Value& value) { http.wait_for_callback = as_bool(value); }}},
                      outbound_keys(http.outbound, around.folder));
    return http;
  }

  TextMap headers(const Value& map) {
    TextMap headers;
    std::set<std::string> seen;
    reader_.read_entries(map, "a header's name", [&](const Entry& entry) {
      const std::string lower = ascii_lower(entry.key.text);
      if (!is_word(lower, "!#$%&'*+-.^_`|~")) entry.key.refuse_as("Write letters, digits and -");
      if (std::ranges::find(own_headers, lower) != own_headers.end()) {
        entry.key.refuse_as("tablecue sets that header itself");
      }
      if (!seen.insert(lower).second) entry.key.refuse_as("It is repeated in another letter case");
      const Value value = reader_.value_of(entry.value, "header " + entry.key.shown());
      const std::string text(trimmed(as_text(value)));
      check_references_(value);
      if (has_control_character(text)) value.refuse("holds a line break or another control character");
      headers[entry.key.text] = value.stored(text);
    });
    return headers;
  }

 private:
  std::string with_references(const Value& value) {
    as_text(value);
    check_references_(value);
    return value.stored_text();
  }

  Reader& reader_;
  const ReadValue& check_references_;
};

void refuse_references(const Value& value) {
  if (has_reference(value.text)) value.refuse("cannot hold a reference, since it belongs to no run");
}

}  // namespace

void check_url_syntax(const Value& value, const std::string& url) {
  if (url.find(' ') != std::string::npos || has_control_character(url)) {
    value.refuse("holds a space or control character. Write a space as %20");
  }
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  const CURLUcode result = curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0);
  if (result != CURLUE_OK) value.refuse(fmt::format("is not valid: {}", curl_url_strerror(result)));
}

std::string as_base_url(const Value& value) {
  std::string url = as_url(value);
  if (has_reference(url)) value.refuse("cannot hold a reference");
  if (url.find_first_of("@?#") != std::string::npos) value.refuse("must hold no user, password, query or fragment");
  check_url_syntax(value, url);
  url.erase(url.find_last_not_of('/') + 1);
  return url;
}

std::vector<std::string> read_command(Reader& reader, const Value& command, const ReadValue& check_references) {
  return TargetReader(reader, check_references).arguments(command);
}

QueryCommand read_query_command(Reader& reader, const Value& value, const std::filesystem::path& folder) {
  const ReadValue check = refuse_references;
  TargetReader parts(reader, check);
  QueryCommand query{.working_dir = folder};
  const auto read_arguments = [&](const Value& command) { query.arguments = parts.arguments(command); };
  if (value.node.kind != Node::Kind::map) {
    read_arguments(value);
  } else {
    reader.read_keys(value, {{"command", read_arguments, Key::Presence::required},
                             {"env", [&](const Value& map) { query.env = parts.environment(map); }},
                             {"working_dir", [&](const Value& path) { query.working_dir = as_path(path, folder); }},
                             {"timeout_seconds", [&](const Value& time) { query.timeout = as_seconds(time, 0.01); }}});
  }
  for (std::string& argument : query.arguments) argument = text_with_secrets(argument, environment_variable);
  for (auto& [name, text] : query.env) text = text_with_secrets(text, environment_variable);
  return query;
}

TextMap read_fixed_headers(Reader& reader, const Value& map) {
  const ReadValue check = refuse_references;
  return TargetReader(reader, check).headers(map);
}

Target read_target(Reader& reader, const Value& run, const Surroundings& around, const ReadValue& check_references) {
  const std::filesystem::path& folder = around.folder;
  TargetReader parts(reader, check_references);
  Target target;
  CommandTarget command{.working_dir = folder};
  std::vector<std::string> kinds;
  const auto read_arguments = [&](const Value& value) {
    kinds.push_back(value.label);
    command.arguments = parts.arguments(value);
  };
  const auto read_http = [&](const Value& value) {
    kinds.push_back(value.label);
    target = parts.http(value, around);
  };
  const auto engine = [&](EngineTarget::Kind kind) -> ReadValue {
    return [&, kind](const Value& value) {
      kinds.push_back(value.label);
      target = read_engine(reader, kind, value, around, check_references);
    };
  };
  const auto for_command = [&](const Value& value) {
    if (!kinds.empty() && kinds.front() != "command")
      value.refuse("applies to a command only, not to " + kinds.front());
  };
  const auto read_env = [&](const Value& value) {
    for_command(value);
    command.env = parts.environment(value);
  };
  const auto read_working_dir = [&](const Value& value) {
    for_command(value);
    if (has_reference(value.text)) value.refuse("cannot hold a reference");
    command.working_dir = as_path(value, folder);
  };
  reader.read_keys(run, {{"command", read_arguments},
                         {"http", read_http},
                         {"airflow", engine(EngineTarget::Kind::airflow)},
                         {"temporal", engine(EngineTarget::Kind::temporal)},
                         {"prefect", engine(EngineTarget::Kind::prefect)},
                         {"databricks", engine(EngineTarget::Kind::databricks)},
                         {"kubernetes", engine(EngineTarget::Kind::kubernetes)},
                         {"env", read_env},
                         {"working_dir", read_working_dir}});
  if (kinds.size() != 1) {
    run.refuse("needs exactly one of command, http, airflow, temporal, prefect, databricks and kubernetes");
  }
  if (kinds.front() == "command") return command;
  return target;
}

}  // namespace tablecue::config
