#pragma once

#include <map>
#include <mutex>
#include <string>

#include "rules/definition/spec.h"
#include "tests/support/stand_in_store.h"

namespace tablecue::testing {

// An Iceberg REST catalog that loads tables, under a prefix and with ETags. Its methods are safe from any thread.
class StandInCatalog {
 public:
  StandInCatalog();

  std::string url() const { return server_.url(""); }

  // `name` is "namespace.table"; `metadata` is the text of a metadata file.
  void set_table(const std::string& name, std::string metadata);
  void drop_table(const std::string& name);

  void set_prefix(std::string prefix);
  // From here on it wants this bearer token,
  void require_token(std::string token);
  // or one that it gave out for these credentials, needing no escapes. Each call revokes earlier tokens.
  void require_client(std::string id, std::string secret, int expires_in_seconds = 3600);

  void intercept(Interceptor interceptor);  // An empty one ends it.
  // Answers everything with the catalog's error document, until `recover`.
  void fail_with(unsigned status, const std::string& type);
  void recover() { intercept({}); }

  std::size_t request_count() const { return server_.request_count(); }
  std::vector<ReceivedRequest> requests() const { return server_.requests(); }

  static TargetReply error(unsigned status, const std::string& type);

 private:
  TargetReply answer(const ReceivedRequest& request);

  std::recursive_mutex mutex_;                 // An interceptor may call the catalog.
  std::map<std::string, std::string> tables_;  // By their path after the prefix.
  std::string prefix_{"main"};
  std::string token_;
  std::string credentials_;
  int token_seconds_{};
  Interceptor interceptor_;
  HttpTargetServer server_;
};

}  // namespace tablecue::testing
