#include "connectors/stores/s3_store.h"

#include <algorithm>
#include <array>

#include <curl/curl.h>
#include <pugixml.hpp>

#include "base/encoding.h"
#include "base/refusal.h"
#include "base/text.h"
#include "connectors/client/http_client.h"
#include "connectors/client/repeatable_fetch.h"
#include "connectors/feeds/values.h"
#include "connectors/stores/cursor.h"
#include "connectors/stores/fault.h"

namespace tablecue {
namespace {

constexpr std::size_t max_listing_bytes = std::size_t{8} << 20;
constexpr std::size_t max_error_bytes = std::size_t{64} << 10;
constexpr std::ptrdiff_t keys_in_a_page = 1000;
// Pages that hold only subfolders or deleted keys; more in a row are taken for a loop.
constexpr std::size_t max_empty_pages = 1000;

// Whatever the status that they come with.
constexpr std::array passing_codes{"RequestTimeTooSkewed", "RequestExpired", "RequestTimeout",  "SlowDown",
                                   "SlowDownRead",         "Throttling",     "OperationAborted"};
constexpr std::array refusing_codes{"ExpiredToken", "InvalidToken", "TokenRefreshRequired", "InvalidTokenId"};
constexpr std::array region_codes{"AuthorizationHeaderMalformed", "PermanentRedirect", "InvalidRegion"};

StoredFile file_of(pugi::xml_node item, bool is_encoded, std::string_view prefix) {
  const std::string key = is_encoded ? form_decoded(item.child_value("Key")) : item.child_value("Key");
  const auto size = to_number(item.child_value("Size"));
  if (key.empty() || !key.starts_with(prefix) || !size || *size < 0) {
    throw ReadFault::damaged(fmt::format("the listing's entry {} has no size, or was not asked for", quote(key)));
  }
  StoredFile file{.name = key.substr(prefix.size()), .size = static_cast<std::uint64_t>(*size)};
  try {
    file.modified = file.arrived = parse_timestamp(item.child_value("LastModified"));
  } catch (const Refusal&) {
    throw ReadFault::damaged(fmt::format("the listing's entry {} has no valid time", quote(key)));
  }
  file.tag = item.child_value("ETag");
  std::erase(file.tag, '"');
  if (file.tag.empty()) file.tag = fmt::format("{}-{}", file.size, format_time(file.modified));
  return file;
}

class S3Store final : public Store {
 public:
  S3Store(StoreSpec spec, std::string_view location, std::stop_token stop)
      : spec_(std::move(spec)), stop_(std::move(stop)) {
    location.remove_prefix(location.find("//") + 2);
    const auto slash = location.find('/');
    bucket_ = location.substr(0, slash);
    if (slash != std::string_view::npos) prefix_ = std::string(location.substr(slash + 1)) + "/";
  }

  Listing list(const ListQuery& query) override {
    return is_directory_bucket() ? list_unordered(query) : list_page(query);
  }

  std::optional<std::string> get(const std::string& path, std::uint64_t offset, std::size_t length) override {
    OutboundRequest request{
        .url = fmt::format("{}/{}", bucket_url(spec_, bucket_), percent_encode(prefix_ + path, "/")),
        .max_reply_bytes = std::max(length, max_error_bytes)};
    if (offset > 0) request.headers.emplace_back("Range", fmt::format("bytes={}-{}", offset, offset + length - 1));
    OutboundReply reply = send(std::move(request));
    if (reply.status == (offset > 0 ? 206 : 200)) {
      reply.body.resize(std::min(length, reply.body.size()));
      return std::move(reply.body);
    }
    if (reply.status == 416 && offset > 0) return "";
    if (reply.status == 404 && parse_s3_error_code(reply.body) == "NoSuchKey") return std::nullopt;
    throw fault_of(reply, prefix_ + path);
  }

  bool shows_partial_files() const override { return false; }

 private:
  bool is_directory_bucket() const { return bucket_.ends_with("--x-s3"); }

  Listing list_page(const ListQuery& query) {
    const std::string prefix = prefix_ + query.folder;
    std::string url = bucket_url(spec_, bucket_) + "/?";
    if (!query.page.empty()) url += fmt::format("continuation-token={}&", percent_encode(query.page));
    if (!query.recursive) url += "delimiter=%2F&";
    url += "encoding-type=url&list-type=2";
    if (!prefix.empty()) url += "&prefix=" + percent_encode(prefix);
    if (query.page.empty() && !query.after.empty() && !is_directory_bucket())
      url += "&start-after=" + percent_encode(prefix + query.after);
    const auto began = std::chrono::system_clock::now();
    const OutboundReply reply = send({.url = url, .max_reply_bytes = max_listing_bytes});
    if (reply.status != 200) throw fault_of(reply, prefix);

    Listing listing = parse_s3_listing(reply.body, prefix);
    const time_t date = curl_getdate(std::string(reply.header("date")).c_str(), nullptr);
    // The header is from the reply's end, and in whole seconds.
    listing.time = date < 0 ? std::chrono::floor<std::chrono::seconds>(began)
                            : WallTime{std::chrono::seconds(date)} -
                                  std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now() - began);
    empty_pages_ = listing.files.empty() && !listing.next_page.empty() ? empty_pages_ + 1 : 0;
    if (empty_pages_ > max_empty_pages || (!query.page.empty() && listing.next_page == query.page)) {
      throw ReadFault::damaged("the store's listing does not advance");
    }
    std::erase_if(listing.files, [&](const StoredFile& file) { return file.name <= query.after; });
    return listing;
  }

  // A directory bucket lists in no order and from no given name, so all its pages come first.
  Listing list_unordered(const ListQuery& query) {
    const auto* const kept = std::any_cast<std::shared_ptr<Listing>>(&query.memory);
    const auto all = kept != nullptr ? *kept : std::make_shared<Listing>();
    ListQuery whole{.folder = query.folder, .after = query.after, .recursive = query.recursive};
    for (bool more = kept == nullptr; more;) {
      Listing page = list_page(whole);
      if (whole.page.empty()) all->time = page.time;
      std::ranges::move(page.files, std::back_inserter(all->files));
      more = turn_page(whole, page);
      if (!more) std::ranges::sort(all->files, {}, &StoredFile::name);
    }
    const auto first = std::ranges::upper_bound(all->files, query.page, {}, &StoredFile::name);
    const auto last = std::ranges::next(first, keys_in_a_page, all->files.end());
    return {{first, last}, last == all->files.end() ? "" : std::prev(last)->name, all, all->time};
  }

  OutboundReply send(OutboundRequest request) const {
    std::optional<S3Signer> signer;
    if (!spec_.access_key.empty())
      signer = {spec_.region, spec_.access_key, spec_.secret_key, spec_.session_token,
                is_directory_bucket() ? "s3express" : "s3"};
    OutboundReply reply = fetch_repeatable(std::move(request), stop_, signer);
    throw_if_stopped(stop_);
    return reply;
  }

  // An error's Message may repeat the access key, so only its Code is shown.
  ReadFault fault_of(const OutboundReply& reply, const std::string& key) const {
    const std::string origin = origin_of(spec_.endpoint);
    if (reply.status == 0) return ReadFault::failing(fmt::format("no answer from {}: {}", origin, reply.error));
    const std::string code = parse_s3_error_code(reply.body);
    const auto is_among = [&](const auto& codes) { return std::find(codes.begin(), codes.end(), code) != codes.end(); };
    const std::string cause = fmt::format("{} answers {} {} for {}", origin, reply.status,
                                          code.empty() ? "with no S3 error code" : quote(code),
                                          quote(fmt::format("s3://{}/{}", bucket_, key)));
    if (reply.status == 404 && code == "NoSuchBucket") return ReadFault::missing(cause);
    if (is_among(passing_codes)) return ReadFault::failing(cause);
    if (reply.status == 401 || reply.status == 403 || is_among(refusing_codes)) return ReadFault::forbidden(cause);
    if (reply.status == 301 || is_among(region_codes)) {
      return ReadFault::damaged(cause + "; check the store's endpoint and region");
    }
    return reply.status < 300 ? ReadFault::damaged(cause) : ReadFault::failing(cause);
  }

  StoreSpec spec_;
  std::stop_token stop_;
  std::string bucket_;
  std::string prefix_;
  std::size_t empty_pages_{};
};

}  // namespace

std::string bucket_url(const StoreSpec& store, std::string_view bucket) {
  const std::size_t host_start = store.endpoint.find("//") + 2;
  const std::string host = ascii_lower(store.endpoint.substr(host_start));
  const bool is_aws =
      host.starts_with("s3") && (host.ends_with(".amazonaws.com") || host.ends_with(".amazonaws.com.cn"));
  // AWS's certificate covers one more label, so a name with a dot stays in the path.
  if (is_aws && bucket.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string_view::npos) {
    return fmt::format("{}{}.{}", store.endpoint.substr(0, host_start), bucket, host);
  }
  return fmt::format("{}/{}", store.endpoint, percent_encode(bucket));
}

Listing parse_s3_listing(std::string_view xml, std::string_view prefix) {
  pugi::xml_document document;
  const bool is_xml = document.load_buffer(xml.data(), xml.size());
  const pugi::xml_node result = document.child("ListBucketResult");
  const std::string truncated = ascii_lower(result.child_value("IsTruncated"));
  if (!is_xml || (truncated != "true" && truncated != "false")) {
    throw ReadFault::damaged("the store's reply is not a listing");
  }
  Listing listing;
  if (truncated == "true") {
    listing.next_page = result.child_value("NextContinuationToken");
    if (listing.next_page.empty()) throw ReadFault::damaged("the store's listing is cut short, with no token for more");
  }
  const bool is_encoded = std::string_view(result.child_value("EncodingType")) == "url";
  for (const pugi::xml_node item : result.children("Contents"))
    listing.files.push_back(file_of(item, is_encoded, prefix));
  std::ranges::sort(listing.files, {}, &StoredFile::name);
  return listing;
}

std::string parse_s3_error_code(std::string_view xml) {
  pugi::xml_document document;
  if (!document.load_buffer(xml.data(), std::min(xml.size(), max_error_bytes))) return {};
  return document.child("Error").child_value("Code");
}

std::unique_ptr<Store> open_s3_store(StoreSpec spec, std::string_view location, std::stop_token stop) {
  return std::make_unique<S3Store>(std::move(spec), location, std::move(stop));
}

}  // namespace tablecue
