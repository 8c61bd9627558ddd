#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "rules/definition/spec.h"
#include "tests/support/http_target.h"

namespace tablecue::testing {

// Decides a request's fate before a stand-in sees it; null lets it through.
using Interceptor = std::function<std::optional<TargetReply>(const ReceivedRequest&)>;

// An S3 store with the one bucket "lake", addressed by path. It answers listings (version 2) and reads, and checks no
// signature. Its methods are safe from any thread.
class StandInStore {
 public:
  StandInStore();

  std::string endpoint() const { return server_.url(""); }
  StoreSpec spec() const;

  // Keys are within the bucket. Each write is one second later than the last. The ETag defaults to a hash.
  void put(const std::string& key, std::string content, std::string etag = {});
  void remove(const std::string& key_prefix);

  void set_page_size(std::size_t keys);
  void intercept(Interceptor interceptor);  // An empty one ends it.
  // Answers everything with S3's error document, until `recover`.
  void fail_with(unsigned status, const std::string& code);
  void recover() { intercept({}); }

  std::size_t request_count() const { return server_.request_count(); }
  std::vector<ReceivedRequest> requests() const { return server_.requests(); }

  static TargetReply error(unsigned status, const std::string& code);

 private:
  struct Object {
    std::string content{};
    std::string etag{};
    WallTime modified{};
  };

  TargetReply answer(const ReceivedRequest& request);
  TargetReply list(std::map<std::string, std::string> query) const;

  std::recursive_mutex mutex_;  // An interceptor may call the store.
  std::map<std::string, Object> objects_;
  WallTime last_write_{std::chrono::sys_days{std::chrono::year{2025} / 1 / 1}};
  std::size_t page_size_{1000};
  Interceptor interceptor_;
  HttpTargetServer server_;
};

}  // namespace tablecue::testing
