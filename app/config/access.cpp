#include "app/config/access.h"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "base/text.h"
#include "rules/trigger/audit.h"

namespace tablecue::config {
namespace {

constexpr std::size_t min_token_bytes = 8;
constexpr std::size_t max_token_bytes = 4096;  // It must fit a request's header.
constexpr std::size_t min_signing_key_digits = 16;
constexpr std::string_view signing_prefix = "whsec_";

// Makes every message about the value show a placeholder for it.
Value hidden(Value value) {
  value.written = "...";
  return value;
}

bool is_base64_key(std::string_view text) {
  const std::string_view digits = text.substr(0, text.find_last_not_of('=') + 1);
  const std::size_t padding = text.size() - digits.size();
  return digits.size() >= min_signing_key_digits && digits.size() % 4 != 1 &&
         (padding == 0 || (padding <= 2 && text.size() % 4 == 0)) && is_word(digits, "+/");
}

// Trimmed, since a secret that comes from a file often ends in a line break.
std::string as_token(const Value& value) {
  if (value.node.kind == Node::Kind::null) value.refuse("is empty");
  const std::string_view token = trimmed(as_text(value));
  if (token.empty()) value.refuse("is empty");
  if (token.size() < min_token_bytes || token.size() > max_token_bytes) {
    value.refuse(fmt::format("is too {}: it takes {} to {} characters. Make one with `openssl rand -hex 32`",
                             token.size() < min_token_bytes ? "short" : "long", min_token_bytes, max_token_bytes));
  }
  if (std::ranges::any_of(token, [](unsigned char sign) { return sign <= ' ' || sign > '~'; })) {
    value.refuse("holds a space, or a character that is not printable ASCII");
  }
  if (token.starts_with(signing_prefix) && !is_base64_key(token.substr(signing_prefix.size()))) {
    value.refuse(fmt::format("starts with {}, so the rest must be a signing key: {} or more characters of base64",
                             signing_prefix, min_signing_key_digits));
  }
  return std::string(token);
}

TokenSpec::Scope as_scope(const Value& value) {
  const std::string name = ascii_lower(trimmed(value.text));
  if (name == "ingest") return TokenSpec::Scope::ingest;
  if (name == "read") return TokenSpec::Scope::read;
  if (name == "operate") return TokenSpec::Scope::operate;
  value.refuse("must be ingest, read or operate");
}

class TokenReader {
 public:
  explicit TokenReader(Reader& reader) : reader_(reader) {}

  std::vector<TokenSpec> read(const Value& auth) {
    const Fields fields = fields_of(auth, {"tokens"});
    const Value list = required(auth, fields, "tokens");
    if (list.node.kind != Node::Kind::list || list.node.size == 0) {
      list.refuse("must be a list of one or more {token, scope}. To run without tokens, leave out auth");
    }
    std::vector<TokenSpec> tokens;
    reader_.read_items(list, [&](const Value& item) { tokens.push_back(read_token(item)); });
    return tokens;
  }

 private:
  using Fields = std::map<std::string, Node>;

  // Reader::read_keys would show an unknown key, as in {TOKEN: read}.
  Fields fields_of(const Value& map, std::initializer_list<std::string_view> keys) {
    Fields fields;
    reader_.read_entries(map, "a key", [&](const Entry& entry) {
      if (std::ranges::find(keys, entry.key.text) == keys.end()) {
        const std::string advice = reader_.mistakes().suggest(entry.key.text, keys);
        throw Mistake(entry.key.node.place,
                      fmt::format("unknown key in {}{}", map.label,
                                  advice.empty() ? fmt::format(". It takes {}", fmt::join(keys, ", ")) : advice));
      }
      fields.emplace(entry.key.text, entry.value);
    });
    return fields;
  }

  Value required(const Value& map, const Fields& fields, const std::string& key) {
    if (!fields.contains(key)) map.refuse("needs " + key);
    return hidden(reader_.value_of(fields.at(key), key));
  }

  TokenSpec read_token(const Value& item) {
    const Fields fields = fields_of(item, {"token", "scope", "tables", "name", "jobs"});
    TokenSpec spec{.name = fmt::format("token {}", ++count_)};
    reader_.mistakes().attempt([&] { spec.token = unique_token(required(item, fields, "token")); });
    const Value scope = required(item, fields, "scope");
    spec.scope = as_scope(scope);
    if (spec.token.starts_with(signing_prefix) && spec.scope != TokenSpec::Scope::ingest) {
      scope.refuse(fmt::format("must be ingest, since a {} secret serves for feeds only", signing_prefix));
    }
    if (fields.contains("tables")) spec.tables = globs_of(required(item, fields, "tables"), spec.scope);
    if (fields.contains("name")) {
      const Value name = required(item, fields, "name");
      spec.name = as_name(name);
      if (spec.name == by_restore || spec.name == spec.token)
        name.refuse("must be neither restore nor the token itself");
    }
    if (fields.contains("jobs")) {
      const Value jobs = required(item, fields, "jobs");
      if (spec.scope == TokenSpec::Scope::ingest) jobs.refuse("applies to the scopes read and operate only");
      spec.jobs = read_job_globs(reader_, jobs);
    }
    return spec;
  }

  std::string unique_token(const Value& value) {
    std::string token = as_token(value);
    const auto [first, added] = places_.try_emplace(token, value.node.place);
    if (!added) value.refuse("is repeated, first at " + reader_.mistakes().describe(first->second));
    return token;
  }

  // Whatever looks like a limit and would be none is refused.
  std::vector<std::string> globs_of(const Value& list, TokenSpec::Scope scope) {
    if (scope != TokenSpec::Scope::ingest) list.refuse("applies to the scope ingest only");
    if (list.node.kind != Node::Kind::list || list.node.size == 0) {
      list.refuse(R"(must be a list of one or more globs, such as ["sales.*"]. For all tables, leave it out)");
    }
    std::vector<std::string> globs;
    reader_.read_items(list, [&](const Value& glob) { globs.push_back(as_table_name(hidden(glob)).value); });
    return globs;
  }

  Reader& reader_;
  std::map<std::string, Place> places_;
  std::size_t count_{};
};

std::string as_pem_path(const Value& value, const std::filesystem::path& folder) {
  if (as_text(value).find("-----BEGIN") != std::string::npos || has_control_character(value.text)) {
    value.refuse("must be the path of a file, not its contents");
  }
  return as_path(value, folder);
}

}  // namespace

std::vector<TokenSpec> read_tokens(Reader& reader, const Value& auth) { return TokenReader(reader).read(auth); }

std::vector<std::string> read_job_globs(Reader& reader, const Value& globs) {
  if (globs.node.kind == Node::Kind::text) return {as_name(globs)};
  if (globs.node.kind != Node::Kind::list || globs.node.size == 0)
    globs.refuse(R"(must be a list of one or more globs, such as ["sales.*"])");
  std::vector<std::string> all;
  reader.read_items(globs, [&](const Value& glob) { all.push_back(as_name(glob)); });
  return all;
}

TlsSpec read_tls(Reader& reader, const Value& map, const std::filesystem::path& folder) {
  TlsSpec tls;
  const auto path_into = [&](std::string& path) -> ReadValue {
    return [&path, &folder](const Value& value) { path = as_pem_path(value, folder); };
  };
  reader.read_keys(map, {{"certificate", path_into(tls.certificate), Key::Presence::required},
                         {"key", path_into(tls.key), Key::Presence::required}});
  return tls;
}

}  // namespace tablecue::config
