#pragma once

#include <array>
#include <memory>
#include <string>

#include <curl/curl.h>

#include "connectors/client/fetch.h"

namespace tablecue {

// Call before any other use of libcurl. Safe from any thread.
void start_curl();

void set_outbound(CURL* handle, const Outbound& outbound);

constexpr const char* payload_hash_header = "x-amz-content-sha256";

// One request and its reply on a libcurl handle: the set-up that `fetch` and HttpClient share.
class Transfer {
 public:
  explicit Transfer(OutboundRequest request);
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;

  // Null if the request cannot be sent; `finish` then says why.
  CURL* handle() const { return handle_.get(); }

  std::size_t received_bytes() const { return header_bytes_ + reply_.body.size(); }

  // False while it only connects, to a proxy and through it, and shakes hands.
  bool is_connected() const { return is_connected_; }

  // Call once, with libcurl's result.
  OutboundReply finish(CURLcode result);

 private:
  bool collect_headers();
  void set_options();
  bool was_shut_out(CURLcode result) const;
  static int on_connected(void* transfer, char*, char*, int, int);
  static std::size_t on_header(char* data, std::size_t, std::size_t size, void* transfer);
  static std::size_t on_body(char* data, std::size_t, std::size_t size, void* transfer);

  OutboundRequest request_;
  OutboundReply reply_;
  std::size_t header_bytes_{};
  bool body_capped_{};
  bool is_connected_{};
  bool was_resent_{};    // By libcurl, after a shared connection had closed. The first try may have arrived.
  long tunnel_bytes_{};  // Sent to a proxy before the request.
  std::string status_line_;
  std::array<char, CURL_ERROR_SIZE> error_{};
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{nullptr, curl_slist_free_all};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle_{nullptr, curl_easy_cleanup};
};

}  // namespace tablecue
