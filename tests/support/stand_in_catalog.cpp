#include "tests/support/stand_in_catalog.h"

#include <fmt/core.h>

#include "base/text.h"
#include "tests/support/support.h"

namespace tablecue::testing {
namespace {

std::string path_of(const std::string& name) {
  const auto last_dot = name.rfind('.');
  std::string levels = name.substr(0, last_dot);
  for (char& letter : levels) letter = letter == '.' ? '\x1f' : letter;
  return fmt::format("namespaces/{}/tables/{}", percent_encode(levels), percent_encode(name.substr(last_dot + 1)));
}

}  // namespace

StandInCatalog::StandInCatalog() : server_([this](const ReceivedRequest& request) { return answer(request); }) {}

void StandInCatalog::set_table(const std::string& name, std::string metadata) {
  const std::lock_guard lock(mutex_);
  tables_[path_of(name)] = std::move(metadata);
}

void StandInCatalog::drop_table(const std::string& name) {
  const std::lock_guard lock(mutex_);
  tables_.erase(path_of(name));
}

void StandInCatalog::set_prefix(std::string prefix) {
  const std::lock_guard lock(mutex_);
  prefix_ = std::move(prefix);
}

void StandInCatalog::require_token(std::string token) {
  const std::lock_guard lock(mutex_);
  token_ = std::move(token);
}

void StandInCatalog::require_client(std::string id, std::string secret, int expires_in_seconds) {
  const std::lock_guard lock(mutex_);
  credentials_ = fmt::format("client_id={}&client_secret={}&", std::move(id), std::move(secret));
  token_seconds_ = expires_in_seconds;
  token_ += "issued.";
}

void StandInCatalog::intercept(Interceptor interceptor) {
  const std::lock_guard lock(mutex_);
  interceptor_ = std::move(interceptor);
}

void StandInCatalog::fail_with(unsigned status, const std::string& type) {
  intercept([=](const ReceivedRequest&) { return error(status, type); });
}

TargetReply StandInCatalog::error(unsigned status, const std::string& type) {
  return {.status = status,
          .body = fmt::format(R"({{"error":{{"message":"no","type":"{}","code":{}}}}})", type, status)};
}

TargetReply StandInCatalog::answer(const ReceivedRequest& request) {
  const std::lock_guard lock(mutex_);
  if (auto reply = interceptor_ ? interceptor_(request) : std::nullopt) return *reply;
  const std::string path = request.target.substr(0, request.target.find('?'));
  if (path == "/v1/oauth/tokens") {
    if (credentials_.empty() || !contains(request.body + "&", credentials_)) {
      return {.status = 401, .body = R"({"error":"invalid_client"})"};
    }
    return {.body = fmt::format(R"({{"access_token":"{}","expires_in":{}}})", token_, token_seconds_)};
  }
  if (!token_.empty() && request.header("authorization") != "Bearer " + token_) {
    return error(401, "NotAuthorizedException");
  }
  if (path == "/v1/config")
    return {.body = fmt::format(R"({{"defaults":{{}},"overrides":{{"prefix":"{}"}}}})", prefix_)};
  const std::string root = prefix_.empty() ? "/v1/" : fmt::format("/v1/{}/", prefix_);
  const auto table = path.starts_with(root) ? tables_.find(path.substr(root.size())) : tables_.end();
  if (table == tables_.end()) return error(404, "NoSuchTableException");
  const std::string etag = fmt::format(R"("{:x}")", std::hash<std::string>{}(table->second));
  if (request.header("if-none-match") == etag) return {.status = 304};
  return {.headers = {{"ETag", etag}}, .body = fmt::format(R"({{"metadata":{}}})", table->second)};
}

}  // namespace tablecue::testing
