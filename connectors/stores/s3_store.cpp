#include "connectors/stores/s3_store.h"

#include <algorithm>
#include <array>
#include <mutex>

#include <pugixml.hpp>

#include "base/encoding.h"
#include "base/refusal.h"
#include "base/text.h"
#include "connectors/client/repeatable_fetch.h"
#include "connectors/feeds/values.h"
#include "connectors/stores/remote_store.h"

namespace tablecue {
namespace {

// Whatever the status that they come with.
constexpr std::array passing_codes{"RequestTimeTooSkewed", "RequestExpired", "RequestTimeout",  "SlowDown",
                                   "SlowDownRead",         "Throttling",     "OperationAborted"};
constexpr std::array refusing_codes{"ExpiredToken", "InvalidToken", "TokenRefreshRequired", "InvalidTokenId"};
constexpr std::array region_codes{"AuthorizationHeaderMalformed", "PermanentRedirect", "InvalidRegion"};

StoredFile file_of(pugi::xml_node item, bool is_encoded) {
  const std::string key = is_encoded ? form_decoded(item.child_value("Key")) : item.child_value("Key");
  const auto size = to_number(item.child_value("Size"));
  if (!size || *size < 0) {
    throw ReadFault::damaged(fmt::format("the listing's entry {} has no size", quote(key)));
  }
  StoredFile file{.name = key, .size = static_cast<std::uint64_t>(*size)};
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

// The regions that AWS has told of buckets for which nobody named one.
class BucketRegions {
 public:
  std::string of(const std::string& bucket) {
    const std::lock_guard lock(mutex_);
    return regions_.contains(bucket) ? regions_.at(bucket) : "us-east-1";
  }

  void note(const std::string& bucket, std::string_view region) {
    const std::lock_guard lock(mutex_);
    regions_[bucket] = region;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, std::string> regions_;
};

BucketRegions& bucket_regions() {
  static BucketRegions all;
  return all;
}

// Google Cloud Storage speaks this API too, and takes a bearer token for it.
class S3Store final : public RemoteStore {
 public:
  using RemoteStore::RemoteStore;

 private:
  bool is_directory_bucket() const { return bucket_.ends_with("--x-s3"); }
  bool lists_in_order(const ListQuery& /*query*/) const override { return !is_directory_bucket(); }

  std::string region() const {
    return !access_.region.empty() ? access_.region : scheme_ == "gs" ? "auto" : bucket_regions().of(bucket_);
  }

  std::string endpoint() const override {
    if (!access_.endpoint.empty()) return access_.endpoint;
    return scheme_ == "gs" ? "https://storage.googleapis.com" : aws_endpoint("s3", region());
  }

  std::string listing_target(const ListQuery& query, const std::string& prefix) const override {
    std::string target = "/?";
    if (!query.page.empty()) target += fmt::format("continuation-token={}&", percent_encode(query.page));
    if (!query.recursive) target += "delimiter=%2F&";
    target += "encoding-type=url&list-type=2";
    if (!prefix.empty()) target += "&prefix=" + percent_encode(prefix);
    if (query.page.empty() && !query.after.empty()) target += "&start-after=" + percent_encode(prefix + query.after);
    return target;
  }

  Listing parse_listing(std::string_view body, std::string_view prefix) const override {
    return parse_s3_listing(body, prefix);
  }

  OutboundReply send(OutboundRequest request, const Credential& credential) override {
    if (!credential.bearer.empty()) request.headers.emplace_back("Authorization", "Bearer " + credential.bearer);
    const auto send_to = [&](const std::string& region) {
      std::optional<AwsSigner> signer;
      if (!credential.access_key.empty()) {
        signer = {region, credential.access_key, credential.secret_key, credential.session_token,
                  is_directory_bucket() ? "s3express" : "s3"};
      }
      OutboundRequest whole = request;
      whole.url.insert(0, bucket_url(endpoint(), bucket_));
      return fetch_repeatable(std::move(whole), stop_, signer);
    };
    const std::string first = region();
    OutboundReply reply = send_to(first);
    const std::string_view told = reply.header("x-amz-bucket-region");
    if (reply.status < 300 || !access_.region.empty() || told == first || !is_word(told, "-")) return reply;
    bucket_regions().note(bucket_, told);
    return send_to(region());
  }

  Reading::Status status_of(const OutboundReply& reply, const std::string& code) const override {
    using enum Reading::Status;
    if (reply.status == 404 && code == "NoSuchBucket") return missing;
    if (std::ranges::count(passing_codes, code) > 0) return failing;
    if (reply.status == 401 || reply.status == 403 || std::ranges::count(refusing_codes, code) > 0) return forbidden;
    return advice_for(reply, code).empty() ? failing : damaged;
  }

  std::string advice_for(const OutboundReply& reply, const std::string& code) const override {
    const bool is_elsewhere = reply.status == 301 || std::ranges::count(region_codes, code) > 0;
    return is_elsewhere ? "; check the store's endpoint and region" : "";
  }
};

}  // namespace

std::string bucket_url(const std::string& endpoint, std::string_view bucket) {
  const std::size_t host_start = endpoint.find("//") + 2;
  const std::string host = ascii_lower(endpoint.substr(host_start));
  const bool is_aws =
      host.starts_with("s3") && (host.ends_with(".amazonaws.com") || host.ends_with(".amazonaws.com.cn"));
  // AWS's certificate covers one more label, so a name with a dot stays in the path.
  if (is_aws && bucket.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string_view::npos) {
    return fmt::format("{}{}.{}", endpoint.substr(0, host_start), bucket, host);
  }
  return fmt::format("{}/{}", endpoint, percent_encode(bucket));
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
  for (const pugi::xml_node item : result.children("Contents")) listing.files.push_back(file_of(item, is_encoded));
  for (const pugi::xml_node item : result.children("CommonPrefixes"))
    listing.folders.push_back(is_encoded ? form_decoded(item.child_value("Prefix")) : item.child_value("Prefix"));
  make_relative(listing, prefix);
  return listing;
}

std::unique_ptr<WritableStore> open_s3_store(StoreAccess access, std::string_view location, std::stop_token stop) {
  return std::make_unique<S3Store>(std::move(access), location, std::move(stop));
}

}  // namespace tablecue
