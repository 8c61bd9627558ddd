#include "rules/definition/secrets.h"

#include <algorithm>

#include "base/encoding.h"
#include "base/refusal.h"
#include "base/text.h"

namespace tablecue {
namespace {

std::string secret_named(std::string_view encoded_name, const SecretLookup& look_up) {
  const std::string name = percent_decoded(encoded_name);
  if (auto value = look_up(name)) return *std::move(value);
  throw Refusal(Refusal::Kind::conflict, "the environment variable " + quote(name) + " is not set");
}

// For a part of a request. No loader has seen the values if the job was edited or removed since.
void fill_in_line(std::string& text, const SecretLookup& look_up) {
  const std::size_t start = text.find('\0');
  if (start == std::string::npos) return;
  const std::string name = percent_decoded(text.substr(start + 1, text.find('\0', start + 1) - start - 1));
  text = std::string(trimmed(text_with_secrets(text, look_up)));
  if (has_control_character(text)) {
    throw Refusal(Refusal::Kind::conflict,
                  "the value with the environment variable " + quote(name) + " holds a control character");
  }
}

void fill_in_url(std::string& url, const SecretLookup& look_up) {
  fill_in_line(url, look_up);
  const std::string scheme = ascii_lower(url.substr(0, url.find("://")));
  url.replace(0, scheme.size(), scheme);
}

void fill_in_base_url(std::string& url, const SecretLookup& look_up) {
  fill_in_url(url, look_up);
  url.erase(url.find_last_not_of('/') + 1);
}

}  // namespace

std::string secret_reference(std::string_view name) { return '\0' + percent_encode(name) + '\0'; }

std::string text_with_secrets(std::string_view text, const SecretLookup& look_up) {
  std::string result;
  for (bool is_name = false; !text.empty(); is_name = !is_name) {
    const std::string_view part = text.substr(0, text.find('\0'));
    result += is_name ? secret_named(part, look_up) : part;
    text.remove_prefix(std::min(text.size(), part.size() + 1));
  }
  return result;
}

std::string json_with_secrets(std::string_view json, const SecretLookup& look_up) {
  constexpr std::string_view nul = R"(\u0000)";
  std::string result;
  // From escape to escape, since \\u0000 is a backslash and plain text.
  for (auto at = json.find('\\'); at != std::string_view::npos; at = json.find('\\', at)) {
    if (!json.substr(at).starts_with(nul)) {
      at += 2;
      continue;
    }
    const std::string_view rest = json.substr(at + nul.size());
    const std::string_view name = rest.substr(0, rest.find(nul));
    const std::string quoted = json_string(secret_named(name, look_up));
    result.append(json.substr(0, at)).append(quoted, 1, quoted.size() - 2);
    json = rest.substr(name.size() + nul.size());
    at = 0;
  }
  return result.append(json);
}

Target with_secrets(Target target, const SecretLookup& look_up) {
  if (auto* const command = std::get_if<CommandTarget>(&target)) {
    for (std::string& argument : command->arguments) argument = text_with_secrets(argument, look_up);
    for (auto& [name, value] : command->env) value = text_with_secrets(value, look_up);
  } else if (auto* const http = std::get_if<HttpTarget>(&target)) {
    fill_in_url(http->url, look_up);
    fill_in_line(http->outbound.proxy, look_up);
    for (auto& [name, value] : http->headers) fill_in_line(value, look_up);
  } else {
    auto& engine = std::get<EngineTarget>(target);
    fill_in_base_url(engine.url, look_up);
    for (auto& [key, value] : engine.settings) (key == "ui_url" ? fill_in_base_url : fill_in_line)(value, look_up);
    engine.spec = json_with_secrets(engine.spec, look_up);
  }
  return target;
}

}  // namespace tablecue
