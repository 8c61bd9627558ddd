#include "connectors/stores/remote_store.h"

#include <algorithm>

#include <curl/curl.h>
#include <pugixml.hpp>

#include "base/text.h"
#include "connectors/client/http_client.h"

namespace tablecue {
namespace {

constexpr std::size_t max_listing_bytes = std::size_t{16} << 20;
constexpr std::size_t max_error_bytes = std::size_t{64} << 10;
constexpr std::ptrdiff_t keys_in_a_page = 1000;
// Pages that hold only deleted keys; more in a row are taken for a loop.
constexpr std::size_t max_empty_pages = 1000;
constexpr Duration upload_timeout = std::chrono::minutes(10);

}  // namespace

RemoteStore::RemoteStore(StoreAccess access, std::string_view location, std::stop_token stop)
    : access_(std::move(access)), stop_(std::move(stop)), scheme_(location.substr(0, location.find(':'))) {
  location.remove_prefix(location.find("//") + 2);
  const auto slash = location.find('/');
  bucket_ = location.substr(0, slash);
  if (slash != std::string_view::npos) prefix_ = std::string(location.substr(slash + 1)) + "/";
}

Listing RemoteStore::list(const ListQuery& query) {
  return lists_in_order(query) ? list_page(query) : list_unordered(query);
}

std::optional<std::string> RemoteStore::get(const std::string& path, std::uint64_t offset, std::size_t length) {
  OutboundRequest request{.url = "/" + percent_encode(prefix_ + path, "/"),
                          .max_reply_bytes = std::max(length, max_error_bytes)};
  if (offset > 0) request.headers.emplace_back("Range", fmt::format("bytes={}-{}", offset, offset + length - 1));
  OutboundReply reply = exchange(std::move(request));
  if (reply.status == (offset > 0 ? 206 : 200)) {
    reply.body.resize(std::min(length, reply.body.size()));
    return std::move(reply.body);
  }
  if (reply.status == 416 && offset > 0) return "";
  const std::string code = parse_error_code(reply.body);
  if (reply.status == 404 && (code == "NoSuchKey" || code == "BlobNotFound")) return std::nullopt;
  throw fault_of(reply, prefix_ + path);
}

void RemoteStore::put(const std::string& path, std::string content) {
  const OutboundReply reply = exchange({.method = "PUT",
                                        .url = "/" + percent_encode(prefix_ + path, "/"),
                                        .headers = {{"Content-Type", "application/octet-stream"}},
                                        .body = std::move(content),
                                        .timeout = upload_timeout,
                                        .max_reply_bytes = max_error_bytes});
  if (reply.status / 100 != 2) throw fault_of(reply, prefix_ + path);
}

Listing RemoteStore::list_page(const ListQuery& query) {
  const std::string prefix = prefix_ + query.folder;
  const auto began = std::chrono::system_clock::now();
  const OutboundReply reply = exchange({.url = listing_target(query, prefix), .max_reply_bytes = max_listing_bytes});
  if (reply.status != 200) throw fault_of(reply, prefix);

  Listing listing = parse_listing(reply.body, prefix);
  const time_t date = curl_getdate(std::string(reply.header("date")).c_str(), nullptr);
  // The header is from the reply's end, and in whole seconds.
  listing.time = date < 0 ? std::chrono::floor<std::chrono::seconds>(began)
                          : WallTime{std::chrono::seconds(date)} -
                                std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now() - began);
  const bool is_empty = listing.files.empty() && listing.folders.empty();
  empty_pages_ = is_empty && !listing.next_page.empty() ? empty_pages_ + 1 : 0;
  if (empty_pages_ > max_empty_pages || (!query.page.empty() && listing.next_page == query.page)) {
    throw ReadFault::damaged("the store's listing does not advance");
  }
  std::erase_if(listing.files, [&](const StoredFile& file) { return file.name <= query.after; });
  return listing;
}

Listing RemoteStore::list_unordered(const ListQuery& query) {
  const auto* const kept = std::any_cast<std::shared_ptr<Listing>>(&query.memory);
  const auto all = kept != nullptr ? *kept : std::make_shared<Listing>();
  ListQuery whole{.folder = query.folder, .recursive = query.recursive};
  for (bool more = kept == nullptr; more;) {
    Listing page = list_page(whole);
    if (whole.page.empty()) all->time = page.time;
    std::erase_if(page.files, [&](const StoredFile& file) { return file.name <= query.after; });
    std::ranges::move(page.files, std::back_inserter(all->files));
    std::ranges::move(page.folders, std::back_inserter(all->folders));
    more = turn_page(whole, page);
    if (!more) std::ranges::sort(all->files, {}, &StoredFile::name);
  }
  const auto first = std::ranges::upper_bound(all->files, query.page, {}, &StoredFile::name);
  const auto last = std::ranges::next(first, keys_in_a_page, all->files.end());
  return {{first, last},
          last == all->files.end() ? "" : std::prev(last)->name,
          all,
          all->time,
          std::exchange(all->folders, {})};
}

OutboundReply RemoteStore::exchange(OutboundRequest request) {
  request.outbound = access_.outbound;
  const SharedCredential first = access_.credential(nullptr);
  OutboundReply reply = send(request, *first);
  throw_if_stopped(stop_);
  if (reply.status < 400 || status_of(reply, parse_error_code(reply.body)) != Reading::Status::forbidden) return reply;
  // It may have been revoked, or have expired by the store's clock.
  if (const SharedCredential second = access_.credential(first); second != first)
    reply = send(std::move(request), *second);
  throw_if_stopped(stop_);
  return reply;
}

// An error's Message may repeat the credential, so only its Code is shown.
ReadFault RemoteStore::fault_of(const OutboundReply& reply, const std::string& key) const {
  const std::string origin = origin_of(endpoint());
  if (reply.status == 0) return ReadFault::failing(fmt::format("no answer from {}: {}", origin, reply.error));
  const std::string code = parse_error_code(reply.body);
  return {
      reply.status < 300 ? Reading::Status::damaged : status_of(reply, code),
      fmt::format("{} answers {} {} for {}{}", origin, reply.status, code.empty() ? "with no error code" : quote(code),
                  quote(fmt::format("{}://{}/{}", scheme_, bucket_, key)), advice_for(reply, code))};
}

std::string parse_error_code(std::string_view xml) {
  pugi::xml_document document;
  if (!document.load_buffer(xml.data(), std::min(xml.size(), max_error_bytes))) return {};
  const pugi::xml_node wrapper = document.child("ErrorResponse");  // From STS.
  return (wrapper.empty() ? document.child("Error") : wrapper.child("Error")).child_value("Code");
}

void make_relative(Listing& listing, std::string_view prefix) {
  const auto shorten = [&](std::string& key) {
    if (key.empty() || !key.starts_with(prefix))
      throw ReadFault::damaged(fmt::format("the listing's entry {} was not asked for", quote(key)));
    key.erase(0, prefix.size());
  };
  for (StoredFile& file : listing.files) shorten(file.name);
  for (std::string& folder : listing.folders) {
    shorten(folder);
    if (folder.ends_with('/')) folder.pop_back();
  }
  std::ranges::sort(listing.files, {}, &StoredFile::name);
}

}  // namespace tablecue
