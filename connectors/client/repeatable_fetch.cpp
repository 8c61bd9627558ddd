#include "connectors/client/repeatable_fetch.h"

#include "base/check.h"
#include "connectors/client/transfer.h"

namespace tablecue {
namespace {

constexpr long max_kept_connections = 4;  // For each thread; past that, the oldest is closed.
constexpr int max_poll_milliseconds = 1000;
constexpr auto sha256_of_nothing = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";

// Idle connections live in the multi handle.
CURLM* connections_of_this_thread() {
  thread_local const std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi(curl_multi_init(), curl_multi_cleanup);
  TC_CHECK(multi != nullptr);
  curl_multi_setopt(multi.get(), CURLMOPT_MAXCONNECTS, max_kept_connections);
  return multi.get();
}

CURLcode perform(CURL* handle, const std::stop_token& stop) {
  CURLM* multi = connections_of_this_thread();
  if (curl_multi_add_handle(multi, handle) != CURLM_OK) return CURLE_FAILED_INIT;
  const std::stop_callback wake(stop, [multi] { curl_multi_wakeup(multi); });
  int running = 0;
  while (!stop.stop_requested() && curl_multi_perform(multi, &running) == CURLM_OK && running > 0) {
    curl_multi_poll(multi, nullptr, 0, max_poll_milliseconds, nullptr);
  }
  int queued = 0;
  const CURLMsg* done = curl_multi_info_read(multi, &queued);
  const CURLcode result = done != nullptr ? done->data.result : CURLE_ABORTED_BY_CALLBACK;
  curl_multi_remove_handle(multi, handle);
  return result;
}

}  // namespace

OutboundReply fetch_repeatable(OutboundRequest request, const std::stop_token& stop,
                               const std::optional<S3Signer>& signer) {
  if (signer) {
    TC_CHECK(request.body.empty());
    request.headers.emplace_back("x-amz-content-sha256", sha256_of_nothing);
    if (!signer->session_token.empty()) request.headers.emplace_back("x-amz-security-token", signer->session_token);
  }
  Transfer transfer(std::move(request));
  CURL* handle = transfer.handle();
  if (handle == nullptr) return transfer.finish(CURLE_FAILED_INIT);
  curl_easy_setopt(handle, CURLOPT_FRESH_CONNECT, 0L);
  curl_easy_setopt(handle, CURLOPT_FORBID_REUSE, 0L);
  curl_easy_setopt(handle, CURLOPT_PATH_AS_IS, 1L);  // In an object's key, ".." is a name like any other.
  if (signer) {
    curl_easy_setopt(handle, CURLOPT_AWS_SIGV4, ("aws:amz:" + signer->region + ":" + signer->service).c_str());
    curl_easy_setopt(handle, CURLOPT_USERNAME, signer->access_key.c_str());
    curl_easy_setopt(handle, CURLOPT_PASSWORD, signer->secret_key.c_str());
  }
  return transfer.finish(perform(handle, stop));
}

}  // namespace tablecue
