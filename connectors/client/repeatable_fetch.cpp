#include "connectors/client/repeatable_fetch.h"

#include <fmt/format.h>

#include "base/check.h"
#include "base/sha256.h"
#include "base/text.h"
#include "connectors/client/http_client.h"
#include "connectors/client/silence.h"
#include "connectors/client/transfer.h"

namespace tablecue {
namespace {

constexpr long max_kept_connections = 4;  // For each thread; past that, the oldest is closed.
constexpr int max_poll_milliseconds = 1000;

// Idle connections live in the multi handle.
CURLM* connections_of_this_thread() {
  thread_local const std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi(curl_multi_init(), curl_multi_cleanup);
  TC_CHECK(multi != nullptr);
  curl_multi_setopt(multi.get(), CURLMOPT_MAXCONNECTS, max_kept_connections);
  return multi.get();
}

CURLcode perform(const Transfer& transfer, const AwaitedServer& server, const std::stop_token& stop) {
  CURL* handle = transfer.handle();
  CURLM* multi = connections_of_this_thread();
  if (curl_multi_add_handle(multi, handle) != CURLM_OK) return CURLE_FAILED_INIT;
  const std::stop_callback wake(stop, [multi] { curl_multi_wakeup(multi); });
  int running = 0;
  std::size_t received = 0;
  while (!stop.stop_requested() && curl_multi_perform(multi, &running) == CURLM_OK && running > 0) {
    if (std::exchange(received, transfer.received_bytes()) < transfer.received_bytes()) server.note_answer();
    curl_multi_poll(multi, nullptr, 0, max_poll_milliseconds, nullptr);
  }
  int queued = 0;
  const CURLMsg* done = curl_multi_info_read(multi, &queued);
  const CURLcode result = done != nullptr ? done->data.result : CURLE_ABORTED_BY_CALLBACK;
  curl_multi_remove_handle(multi, handle);
  if (done != nullptr && result != CURLE_OPERATION_TIMEDOUT) server.note_answer();
  return result;
}

// Every service but S3 signs the path encoded twice, which libcurl does not know. So it is given that path, and told
// to send the one that this returns; empty if they are the same.
std::string encode_path_again(std::string& url) {
  const std::size_t start = std::min(url.find('/', url.find("//") + 2), url.size());
  const std::string target = url.substr(start);
  const std::string path = target.substr(0, target.find('?'));
  const std::string again = percent_encode(path, "/");
  url.replace(start, path.size(), again);
  return again == path ? "" : target;
}

}  // namespace

OutboundReply fetch_repeatable(OutboundRequest request, const std::stop_token& stop,
                               const std::optional<AwsSigner>& signer) {
  const AwaitedServer server(origin_of(request.url));
  std::string target;
  if (signer) {
    if (signer->service != "s3" && signer->service != "s3express") target = encode_path_again(request.url);
    request.headers.emplace_back(payload_hash_header, sha256_in_hex(request.body));
    if (!signer->session_token.empty()) request.headers.emplace_back("x-amz-security-token", signer->session_token);
  }
  request.is_repeatable = true;
  Transfer transfer(std::move(request));
  CURL* handle = transfer.handle();
  if (handle == nullptr) return transfer.finish(CURLE_FAILED_INIT);
  curl_easy_setopt(handle, CURLOPT_PATH_AS_IS, 1L);  // In an object's key, ".." is a name like any other.
  if (!target.empty()) {
    curl_easy_setopt(handle, CURLOPT_REQUEST_TARGET, target.c_str());
    curl_easy_setopt(handle, CURLOPT_HTTPPROXYTUNNEL, 1L);  // A proxy would need the host in it.
  }
  if (signer) {
    curl_easy_setopt(handle, CURLOPT_AWS_SIGV4, ("aws:amz:" + signer->region + ":" + signer->service).c_str());
    curl_easy_setopt(handle, CURLOPT_USERNAME, signer->access_key.c_str());
    curl_easy_setopt(handle, CURLOPT_PASSWORD, signer->secret_key.c_str());
  }
  return transfer.finish(perform(transfer, server, stop));
}

}  // namespace tablecue
