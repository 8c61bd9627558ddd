#pragma once

// What the stores of all clouds share: ranges, pages, and a second try with a renewed credential.

#include "connectors/client/fetch.h"
#include "connectors/stores/fault.h"
#include "connectors/stores/store.h"

namespace tablecue {

class RemoteStore : public WritableStore {
 public:
  RemoteStore(StoreAccess access, std::string_view location, std::stop_token stop);

  Listing list(const ListQuery& query) final;
  std::optional<std::string> get(const std::string& path, std::uint64_t offset, std::size_t length) final;
  void put(const std::string& path, std::string content) final;
  bool shows_partial_files() const final { return false; }

 protected:
  // These two are encoded, and follow the address of the bucket. With an empty `after`, a listing is from the start.
  virtual std::string listing_target(const ListQuery& query, const std::string& prefix) const = 0;
  virtual Listing parse_listing(std::string_view body, std::string_view prefix) const = 0;
  // If not, the whole listing is fetched and sorted first.
  virtual bool lists_in_order(const ListQuery& query) const = 0;

  // `request.url` holds only what follows the address of the bucket.
  virtual OutboundReply send(OutboundRequest request, const Credential& credential) = 0;
  virtual std::string endpoint() const = 0;

  // What a reply that is no success says of the table.
  virtual Reading::Status status_of(const OutboundReply& reply, const std::string& code) const = 0;
  virtual std::string advice_for(const OutboundReply& /*reply*/, const std::string& /*code*/) const { return {}; }

  StoreAccess access_;
  std::stop_token stop_;
  std::string scheme_;
  std::string bucket_;  // For Azure, "container@account".

 private:
  Listing list_page(const ListQuery& query);
  Listing list_unordered(const ListQuery& query);
  OutboundReply exchange(OutboundRequest request);
  ReadFault fault_of(const OutboundReply& reply, const std::string& key) const;

  std::string prefix_;
  std::size_t empty_pages_{};
};

// The Code of an error document in XML; empty if it is none.
std::string parse_error_code(std::string_view xml);

// Sorts the listing, whose names are whole keys, and makes them relative to `prefix`. Throws a ReadFault for another.
void make_relative(Listing& listing, std::string_view prefix);

}  // namespace tablecue
