#include "tests/support/stand_in_store.h"

#include <fmt/chrono.h>
#include <fmt/core.h>

#include "base/text.h"

namespace tablecue::testing {
namespace {

std::string percent_decoded(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); at += text[at] == '%' ? 3 : 1) {
    plain +=
        text[at] == '%' ? static_cast<char>(std::stoi(std::string(text.substr(at + 1, 2)), nullptr, 16)) : text[at];
  }
  return plain;
}

std::map<std::string, std::string> parse_query(std::string_view text) {
  std::map<std::string, std::string> query;
  while (!text.empty()) {
    const std::string_view item = text.substr(0, text.find('&'));
    const auto equals = item.find('=');
    query[std::string(item.substr(0, equals))] = percent_decoded(item.substr(equals + 1));
    text.remove_prefix(std::min(text.size(), item.size() + 1));
  }
  return query;
}

// As S3 writes keys in a listing.
std::string form_encoded(std::string_view key) {
  std::string text = percent_encode(key);
  for (auto at = text.find("%20"); at != std::string::npos; at = text.find("%20", at)) text.replace(at, 3, 1, '+');
  return text;
}

}  // namespace

StandInStore::StandInStore() : server_([this](const ReceivedRequest& request) { return answer(request); }) {}

StoreSpec StandInStore::spec() const {
  return {
      .endpoint = endpoint(),
      .region = "us-east-1",
      .credential = {CredentialSpec::Kind::keys, {{"access_key", "example-key"}, {"secret_key", "example-secret"}}}};
}

void StandInStore::put(const std::string& key, std::string content, std::string etag) {
  const std::lock_guard lock(mutex_);
  last_write_ += std::chrono::seconds(1);
  if (etag.empty()) etag = fmt::format("{:032x}", std::hash<std::string>{}(content));
  objects_[key] = {std::move(content), std::move(etag), last_write_};
}

void StandInStore::remove(const std::string& key_prefix) {
  const std::lock_guard lock(mutex_);
  auto object = objects_.lower_bound(key_prefix);
  while (object != objects_.end() && object->first.starts_with(key_prefix)) object = objects_.erase(object);
}

void StandInStore::set_page_size(std::size_t keys) {
  const std::lock_guard lock(mutex_);
  page_size_ = keys;
}

void StandInStore::intercept(Interceptor interceptor) {
  const std::lock_guard lock(mutex_);
  interceptor_ = std::move(interceptor);
}

void StandInStore::fail_with(unsigned status, const std::string& code) {
  intercept([=](const ReceivedRequest&) { return error(status, code); });
}

TargetReply StandInStore::error(unsigned status, const std::string& code) {
  return {.status = status, .body = fmt::format(R"(<?xml version="1.0"?><Error><Code>{}</Code></Error>)", code)};
}

TargetReply StandInStore::answer(const ReceivedRequest& request) {
  const std::lock_guard lock(mutex_);
  if (auto reply = interceptor_ ? interceptor_(request) : std::nullopt) return *reply;
  const auto question_mark = request.target.find('?');
  const std::string path = percent_decoded(request.target.substr(0, question_mark));
  if (path == "/lake" || path == "/lake/") return list(parse_query(request.target.substr(question_mark + 1)));
  if (!path.starts_with("/lake/")) return error(404, "NoSuchBucket");
  const auto found = objects_.find(path.substr(std::string_view("/lake/").size()));
  if (found == objects_.end()) return error(404, "NoSuchKey");
  const std::string& content = found->second.content;
  const std::string range = request.header("range");
  if (range.empty()) return {.body = content};
  const std::size_t first = std::stoul(range.substr(range.find('=') + 1));
  const std::size_t last = std::stoul(range.substr(range.find('-') + 1));
  if (first >= content.size()) return error(416, "InvalidRange");
  return {.status = 206, .body = content.substr(first, last - first + 1)};
}

TargetReply StandInStore::list(std::map<std::string, std::string> query) const {
  const std::string& prefix = query["prefix"];
  const std::string& token = query["continuation-token"];
  auto object = objects_.upper_bound(query["start-after"]);
  if (query["start-after"] < prefix) object = objects_.lower_bound(prefix);
  if (!token.empty()) object = objects_.lower_bound(percent_decoded(token));
  const auto is_under = [&](const std::string& folder) {
    return object != objects_.end() && object->first.starts_with(folder);
  };
  std::string items;
  for (std::size_t count = 0; count < page_size_ && is_under(prefix); ++count) {
    const auto& [key, value] = *object;
    const auto slash = query["delimiter"].empty() ? std::string::npos : key.find('/', prefix.size());
    if (slash != std::string::npos) {
      const std::string folder = key.substr(0, slash + 1);
      items += fmt::format("<CommonPrefixes><Prefix>{}</Prefix></CommonPrefixes>", form_encoded(folder));
      while (is_under(folder)) ++object;
      continue;
    }
    items += fmt::format(
        "<Contents><Key>{}</Key><LastModified>{}</LastModified><ETag>&quot;{}&quot;</ETag><Size>{}</Size></Contents>",
        form_encoded(key), format_time(value.modified), value.etag, value.content.size());
    ++object;
  }
  if (is_under(prefix)) {
    items += fmt::format("<NextContinuationToken>{}</NextContinuationToken>", percent_encode(object->first));
  }
  const auto next_write = std::chrono::floor<std::chrono::seconds>(last_write_) + std::chrono::seconds(1);
  return {.headers = {{"Date", fmt::format("{:%a, %d %b %Y %T} GMT",
                                           fmt::gmtime(std::chrono::system_clock::to_time_t(next_write)))}},
          .body = fmt::format("<ListBucketResult><Name>lake</Name><EncodingType>url</EncodingType>"
                              "<IsTruncated>{}</IsTruncated>{}</ListBucketResult>",
                              is_under(prefix), items)};
}

}  // namespace tablecue::testing
