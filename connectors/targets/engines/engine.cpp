#include "connectors/targets/engines/engine.h"

#include <algorithm>
#include <charconv>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/core.h>

#include "base/check.h"
#include "base/text.h"

namespace tablecue::engines {
namespace {

namespace json = boost::json;

constexpr std::size_t max_reply_depth = 256;  // Replies echo users' own parameters.

}  // namespace

Reply::Reply(unsigned status, std::string body) : status_(status), body_(std::move(body)) {
  json::parse_options options;
  options.max_depth = max_reply_depth;
  json::error_code error;
  json_ = std::make_shared<const json::value>(json::parse(valid_utf8(body_), error, {}, options));
}

bool Reply::is_json() const { return json_->is_structured(); }

const json::value* Reply::find(std::string_view pointer) const {
  json::error_code ignored;
  return json_->find_pointer(pointer, ignored);
}

std::string Reply::text(std::string_view pointer) const {
  const json::value* const value = find(pointer);
  if (value == nullptr || value->is_null()) return {};
  return value->is_string() ? std::string(value->get_string().subview()) : json::serialize(*value);
}

std::int64_t Reply::number(std::string_view pointer) const {
  const std::string digits = text(pointer);
  std::int64_t number = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), number);
  return number;
}

std::size_t Reply::count(std::string_view pointer) const {
  const json::value* const value = find(pointer);
  return value != nullptr && value->is_array() ? value->get_array().size() : 0;
}

std::string Reply::complaint() const {
  std::string words;
  for (const std::string_view pointer : {"/message", "/detail/0/msg", "/detail", "/exception_message"}) {
    if (words.empty()) words = text(pointer);
  }
  return with_reason(fmt::format("HTTP {}", status_), trimmed(words.empty() ? body_ : words));
}

std::string Engine::setting(const std::string& key, std::string_view otherwise) const {
  const auto found = target_.settings.find(key);
  return found == target_.settings.end() ? std::string(otherwise) : found->second;
}

Duration Engine::wait_setting(const std::string& key, Duration otherwise) const {
  const std::string text = setting(key);
  double seconds = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), seconds).ec != std::errc{}) return otherwise;
  return std::chrono::round<Duration>(std::chrono::duration<double>(seconds));
}

std::string Engine::says(std::string_view what) const { return fmt::format("{} {}", name_, what); }

Finding Engine::refusal(std::string_view what, const Reply& reply) const {
  if (reply.ok()) return surprise(reply);
  return {refused,
          reply.is_json() ? fmt::format("{} {} ({})", name_, what, reply.complaint()) : surprise(reply).detail};
}

Finding Engine::surprise(const Reply& reply) const {
  return {obstacle, fmt::format("{} does not answer as {}'s API does ({})", target_.url, name_, reply.complaint())};
}

Finding Engine::stop_reply(const Reply& reply) const {
  if (reply.is_json() && (reply.ok() || reply.is_not_found())) return {agreed};
  return refusal("will not stop the run", reply);
}

Finding Engine::in_doubt(Finding end, std::string_view why) const {
  if (setting("assume_ended") == "true") return end;
  end.kind = unclear;
  end.detail.erase(end.detail.find_last_not_of('.') + 1);
  end.detail = fmt::format("{}. {}", why, end.detail);
  return end;
}

std::string Engine::strange_state(std::string_view state) const {
  return fmt::format("{} reports the state {}, which tablecue does not know and takes for unfinished", name_,
                     quote(state));
}

std::unique_ptr<Engine> make_engine(const Attempt& attempt) {
  switch (std::get<EngineTarget>(attempt.target).kind) {
    case EngineTarget::Kind::airflow: return make_airflow(attempt);
    case EngineTarget::Kind::temporal: return make_temporal(attempt);
    case EngineTarget::Kind::prefect: return make_prefect(attempt);
    case EngineTarget::Kind::databricks: return make_databricks(attempt);
    case EngineTarget::Kind::kubernetes: return make_kubernetes(attempt);
  }
  fail_process("a run names an unknown kind of engine");
}

std::string with_reason(std::string what, std::string_view why) {
  if (!why.empty()) what.append(": ").append(why);
  return what;
}

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

}  // namespace tablecue::engines
