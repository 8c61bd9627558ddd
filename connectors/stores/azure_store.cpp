// Azure's Blob service, which also serves accounts with a hierarchical namespace.

#include <curl/curl.h>
#include <fmt/chrono.h>
#include <openssl/hmac.h>
#include <pugixml.hpp>

#include "base/encoding.h"
#include "base/text.h"
#include "connectors/client/repeatable_fetch.h"
#include "connectors/stores/cursor.h"
#include "connectors/stores/remote_store.h"

namespace tablecue {
namespace {

constexpr auto blob_api_version = "2023-11-03";

std::string blob_name_of(pugi::xml_node item) {
  const pugi::xml_node name = item.child("Name");
  return name.attribute("Encoded").as_bool() ? percent_decoded(name.child_value()) : name.child_value();
}

std::string shared_key_signature(const OutboundRequest& request, const std::string& account, const std::string& key) {
  TextMap headers;
  for (const auto& [name, value] : request.headers) headers[ascii_lower(name)] = value;
  // The empty lines are for standard headers that no request of ours has.
  std::string text = fmt::format("{}\n\n\n{}\n\n{}\n\n\n\n\n\n{}\n", request.method,
                                 request.body.empty() ? "" : std::to_string(request.body.size()),
                                 headers["content-type"], headers["range"]);
  for (const auto& [name, value] : headers) {
    if (name.starts_with("x-ms-")) text += fmt::format("{}:{}\n", name, value);
  }
  const std::string target = request.url.substr(request.url.find('/', request.url.find("//") + 2));
  const auto mark = target.find('?');
  text += fmt::format("/{}{}", account, target.substr(0, mark));
  if (mark != std::string::npos) {
    for (const auto& [name, value] : decode_fields(target.substr(mark + 1) + '&'))
      text += fmt::format("\n{}:{}", ascii_lower(name), value);
  }
  const std::string secret = base64_decoded(key).value_or("");
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()),
       reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data(), &size);
  return base64_encoded({reinterpret_cast<const char*>(digest.data()), size});
}

class AzureStore final : public RemoteStore {
 public:
  using RemoteStore::RemoteStore;

 private:
  std::string account() const { return bucket_.substr(bucket_.find('@') + 1); }

  std::string endpoint() const override {
    return access_.endpoint.empty() ? fmt::format("https://{}.blob.core.windows.net", account()) : access_.endpoint;
  }

  // With a hierarchical namespace, "/" sorts before every other sign.
  bool lists_in_order(const ListQuery& query) const override { return !query.recursive; }

  std::string listing_target(const ListQuery& query, const std::string& prefix) const override {
    std::string target = "?restype=container&comp=list&include=metadata";
    if (!prefix.empty()) target += "&prefix=" + percent_encode(prefix);
    if (!query.recursive) target += "&delimiter=%2F";
    if (!query.page.empty()) target += "&marker=" + percent_encode(query.page);
    // A server that does not know it lists from the start, which is only slower. OneLake may list nothing.
    if (query.page.empty() && !query.after.empty() && !account().ends_with("onelake"))
      target += "&startFrom=" + percent_encode(prefix + query.after);
    return target;
  }

  Listing parse_listing(std::string_view body, std::string_view prefix) const override {
    pugi::xml_document document;
    const bool is_xml = document.load_buffer(body.data(), body.size());
    const pugi::xml_node result = document.child("EnumerationResults");
    if (!is_xml || result.child("Blobs").empty()) throw ReadFault::damaged("the store's reply is not a listing");
    Listing listing{.next_page = result.child_value("NextMarker")};
    for (const pugi::xml_node item : result.child("Blobs").children("BlobPrefix"))
      listing.folders.push_back(blob_name_of(item));
    for (const pugi::xml_node item : result.child("Blobs").children("Blob")) {
      const pugi::xml_node facts = item.child("Properties");
      if (std::string_view(facts.child_value("ResourceType")) == "directory" ||
          ascii_lower(item.child("Metadata").child_value("hdi_isfolder")) == "true")
        continue;
      const auto size = to_number<std::uint64_t>(facts.child_value("Content-Length"));
      const time_t time = curl_getdate(facts.child_value("Last-Modified"), nullptr);
      if (!size || time < 0)
        throw ReadFault::damaged(fmt::format("the listing's entry {} has no size or time", quote(blob_name_of(item))));
      const WallTime modified{std::chrono::seconds(time)};
      std::string tag = facts.child_value("Etag");
      std::erase(tag, '"');
      listing.files.push_back({blob_name_of(item), *size, modified, std::move(tag), modified});
    }
    make_relative(listing, prefix);
    return listing;
  }

  OutboundReply send(OutboundRequest request, const Credential& credential) override {
    request.url.insert(0, fmt::format("{}/{}", endpoint(), percent_encode(bucket_.substr(0, bucket_.find('@')))));
    request.headers.emplace_back("x-ms-version", blob_api_version);
    request.headers.emplace_back("x-ms-date",
                                 fmt::format("{:%a, %d %b %Y %H:%M:%S} GMT", fmt::gmtime(std::time(nullptr))));
    if (request.method == "PUT") request.headers.emplace_back("x-ms-blob-type", "BlockBlob");
    if (!credential.sas.empty()) {
      request.url += request.url.find('?') == std::string::npos ? '?' : '&';
      request.url += credential.sas.substr(credential.sas.starts_with('?') ? 1 : 0);
    } else if (!credential.bearer.empty()) {
      request.headers.emplace_back("Authorization", "Bearer " + credential.bearer);
    } else if (!credential.account_key.empty()) {
      const std::string signature = shared_key_signature(request, account(), credential.account_key);
      request.headers.emplace_back("Authorization", fmt::format("SharedKey {}:{}", account(), signature));
    }
    return fetch_repeatable(std::move(request), stop_);
  }

  Reading::Status status_of(const OutboundReply& reply, const std::string& code) const override {
    using enum Reading::Status;
    if (code == "ContainerNotFound" || code == "ContainerBeingDeleted") return missing;
    // The last two are how it refuses a request with no credential.
    const bool is_refused =
        reply.status == 401 || reply.status == 403 || code == "ResourceNotFound" || code == "PublicAccessNotPermitted";
    return is_refused ? forbidden : failing;
  }
};

}  // namespace

std::unique_ptr<WritableStore> open_azure_store(StoreAccess access, std::string_view location, std::stop_token stop) {
  return std::make_unique<AzureStore>(std::move(access), location, std::move(stop));
}

}  // namespace tablecue
