#include "connectors/client/transfer.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/check.h"
#include "base/lease.h"
#include "base/text.h"
#include "connectors/client/proxy.h"

namespace tablecue {
namespace {

// Past either, there was no answer.
constexpr std::size_t max_reply_header_bytes = std::size_t{256} << 10;
constexpr long connect_timeout_seconds = 30;

// With its headers, such a body goes out whole or not at all.
constexpr std::size_t max_single_write_bytes = std::size_t{8} << 10;

bool breaks_line(std::string_view text) { return text.find_first_of(std::string_view("\r\n\0", 3)) != text.npos; }

}  // namespace

void start_curl() {
  static const CURLcode result = curl_global_init(CURL_GLOBAL_DEFAULT);
  TC_CHECK(result == CURLE_OK);
}

void set_outbound(CURL* handle, const Outbound& outbound) {
  // Both are always set, or libcurl would take them from the environment.
  curl_easy_setopt(handle, CURLOPT_PROXY, outbound.proxy.c_str());
  curl_easy_setopt(handle, CURLOPT_NOPROXY, outbound.no_proxy.c_str());
  curl_easy_setopt(handle, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  if (!outbound.ca_file.empty()) {
    curl_easy_setopt(handle, CURLOPT_CAINFO, outbound.ca_file.c_str());
    curl_easy_setopt(handle, CURLOPT_PROXY_CAINFO, outbound.ca_file.c_str());
    curl_easy_setopt(handle, CURLOPT_CAPATH, static_cast<const char*>(nullptr));
  }
  if (!outbound.client_certificate.empty())
    curl_easy_setopt(handle, CURLOPT_SSLCERT, outbound.client_certificate.c_str());
  if (!outbound.client_key.empty()) curl_easy_setopt(handle, CURLOPT_SSLKEY, outbound.client_key.c_str());
  curl_easy_setopt(handle, CURLOPT_KEYPASSWD, "");  // Or OpenSSL would ask for one on the terminal.
}

Transfer::Transfer(OutboundRequest request) : request_(std::move(request)) {
  require_lease();
  start_curl();
  if (has_control_character(request_.url)) reply_.error = "the URL holds a control character";
  reply_.unsendable = !reply_.error.empty() || !collect_headers();
  if (reply_.unsendable) return;
  handle_.reset(curl_easy_init());
  if (handle_) set_options();
}

bool Transfer::collect_headers() {
  const auto add = [this](const std::string& line) {
    headers_.reset(curl_slist_append(headers_.release(), line.c_str()));
    TC_CHECK(headers_ != nullptr);
  };
  // Otherwise a large body waits a second for a "100 Continue" that many servers never send. A signed request must not
  // name it, since libcurl would sign a header that it does not send.
  const bool is_signed =
      std::ranges::any_of(request_.headers, [](const auto& it) { return it.first == payload_hash_header; });
  if (!request_.body.empty() && !is_signed) add("Expect:");
  for (const auto& [name, value] : request_.headers) {
    if (name.empty() || name.find_first_of(": ") != name.npos || breaks_line(name) || breaks_line(value)) {
      reply_.error = fmt::format("the header {} has a malformed name, or a line break in its value", quote(name));
      return false;
    }
    // To libcurl, "Name:" removes a header and "Name;" sends it empty.
    add(trimmed(value).empty() ? name + ";" : fmt::format("{}: {}", name, value));
  }
  return true;
}

void Transfer::set_options() {
  const auto set = [this](CURLoption option, auto value) {
    if (curl_easy_setopt(handle_.get(), option, value) != CURLE_OK) {
      reply_.error = fmt::format("libcurl refuses the value of {}", curl_easy_option_by_id(option)->name);
    }
  };
  set(CURLOPT_URL, request_.url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set_outbound(handle_.get(), request_.outbound);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_QUICK_EXIT, 1L);  // Giving up must not wait for a name look-up that hangs.
  set(CURLOPT_FRESH_CONNECT, request_.is_repeatable ? 0L : 1L);
  set(CURLOPT_FORBID_REUSE, request_.is_repeatable ? 0L : 1L);
  set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});  // libcurl also resends when an HTTP/2 stream is refused.
  set(CURLOPT_TCP_KEEPALIVE, 1L);                          // Notices a peer that vanishes during a long wait.
  set(CURLOPT_CONNECTTIMEOUT, connect_timeout_seconds);
  // Zero would mean no limit.
  set(CURLOPT_TIMEOUT_MS, std::max<long>(1, std::chrono::ceil<std::chrono::milliseconds>(request_.timeout).count()));
  set(CURLOPT_USERAGENT, "tablecue");
  set(CURLOPT_HTTPHEADER, headers_.get());
  set(CURLOPT_ERRORBUFFER, error_.data());
  set(CURLOPT_PREREQFUNCTION, &on_connected);
  set(CURLOPT_PREREQDATA, this);
  set(CURLOPT_HEADERFUNCTION, &on_header);
  set(CURLOPT_HEADERDATA, this);
  set(CURLOPT_WRITEFUNCTION, &on_body);
  set(CURLOPT_WRITEDATA, this);
  set(CURLOPT_CUSTOMREQUEST, request_.method.c_str());
  if (request_.method == "HEAD") {
    set(CURLOPT_NOBODY, 1L);
  } else if (request_.method == "POST" || request_.method == "PUT" || !request_.body.empty()) {
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request_.body.size()));
    set(CURLOPT_POSTFIELDS, request_.body.data());
  }
  reply_.unsendable = !reply_.error.empty();
  if (reply_.unsendable) handle_.reset();
}

int Transfer::on_connected(void* transfer, char*, char*, int, int) {
  auto& self = *static_cast<Transfer*>(transfer);
  self.was_resent_ = std::exchange(self.is_connected_, true);
  curl_easy_getinfo(self.handle_.get(), CURLINFO_REQUEST_SIZE, &self.tunnel_bytes_);
  return CURL_PREREQFUNC_OK;
}

// Under TLS 1.3 a client ends its handshake before the server has judged its certificate, and hears of a refusal only
// as it sends the request or waits for the reply.
bool Transfer::was_shut_out(CURLcode result) const {
  if (was_resent_ || header_bytes_ > 0) return false;
  // libcurl keeps its first complaint. This one says that the connection was reset before anything was sent.
  if (reply_.error.starts_with("getpeername() failed")) return true;
  if (result != CURLE_SEND_ERROR && result != CURLE_RECV_ERROR) return false;
  for (const std::string_view alert : {"alert certificate", "alert bad certificate", "alert unsupported certificate",
                                       "alert unknown ca", "alert access denied", "alert handshake failure"}) {
    if (reply_.error.find(alert) != std::string::npos) return true;
  }
  long sent_bytes = 0;
  curl_easy_getinfo(handle_.get(), CURLINFO_REQUEST_SIZE, &sent_bytes);
  return result == CURLE_SEND_ERROR && sent_bytes == tunnel_bytes_ && request_.body.size() <= max_single_write_bytes;
}

std::size_t Transfer::on_header(char* data, std::size_t, std::size_t size, void* transfer) {
  auto& self = *static_cast<Transfer*>(transfer);
  self.header_bytes_ += size;
  if (self.header_bytes_ > max_reply_header_bytes) {
    self.reply_.error = fmt::format("the reply's headers are over {} bytes", max_reply_header_bytes);
    return 0;
  }
  const std::string_view line(data, size);
  if (line.starts_with("HTTP/")) {
    self.reply_.headers.clear();  // Those of an interim reply.
    self.status_line_ = line;
  } else if (const auto colon = line.find(':'); colon != line.npos) {
    self.reply_.headers.emplace_back(ascii_lower(line.substr(0, colon)), trimmed(line.substr(colon + 1)));
  }
  return size;
}

std::size_t Transfer::on_body(char* data, std::size_t, std::size_t size, void* transfer) {
  auto& self = *static_cast<Transfer*>(transfer);
  const std::size_t kept = std::min(size, self.request_.max_reply_bytes - self.reply_.body.size());
  self.reply_.body.append(data, kept);
  self.body_capped_ = kept < size;
  return kept;
}

OutboundReply Transfer::finish(CURLcode result) {
  long status = 0;
  if (handle_) curl_easy_getinfo(handle_.get(), CURLINFO_RESPONSE_CODE, &status);
  reply_.status = static_cast<unsigned>(status);
  // A proxy may reset the connection after its refusal, since it has not read the body.
  if (std::string why = request_.outbound.proxy.empty() ? "" : proxy_refusal(reply_, status_line_); !why.empty()) {
    return {.error = std::move(why), .unsent = !was_resent_};
  }
  if (result == CURLE_OK || body_capped_) {
    if (status != 0) return std::move(reply_);
    result = CURLE_GOT_NOTHING;
  }
  if (reply_.error.empty()) reply_.error = error_[0] != '\0' ? valid_utf8(error_.data()) : curl_easy_strerror(result);
  // libcurl also says "unsupported protocol" of a server that answers in something other than HTTP.
  const bool wrong_scheme = result == CURLE_UNSUPPORTED_PROTOCOL && !ascii_lower(request_.url).starts_with("http");
  const bool unsendable = reply_.unsendable || wrong_scheme || result == CURLE_URL_MALFORMAT;
  const bool unsent = !is_connected_ || was_shut_out(result);
  long tunnel_status = 0;
  if (handle_) curl_easy_getinfo(handle_.get(), CURLINFO_HTTP_CONNECTCODE, &tunnel_status);
  if (tunnel_status >= 300) {
    reply_.error = proxy_refusal({.status = static_cast<unsigned>(tunnel_status)}, {});
    if (reply_.error.empty()) reply_.error = fmt::format("the proxy opens no tunnel to it (HTTP {})", tunnel_status);
  }
  return {.error = without_proxy_address(std::move(reply_.error), request_.outbound.proxy),
          .unsendable = unsendable,
          .unsent = unsent};
}

}  // namespace tablecue
