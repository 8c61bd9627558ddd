#include "connectors/client/transfer.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/check.h"
#include "base/text.h"

namespace tablecue {
namespace {

// Past either, there was no answer.
constexpr std::size_t max_reply_header_bytes = std::size_t{256} << 10;
constexpr long connect_timeout_seconds = 30;

bool breaks_line(std::string_view text) { return text.find_first_of(std::string_view("\r\n\0", 3)) != text.npos; }

}  // namespace

void start_curl() {
  static const CURLcode result = curl_global_init(CURL_GLOBAL_DEFAULT);
  TC_CHECK(result == CURLE_OK);
}

Transfer::Transfer(OutboundRequest request) : request_(std::move(request)) {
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
  // Otherwise a large body waits a second for a "100 Continue" that many servers never send. A request without a body
  // must not name it, since libcurl would sign a header that it does not send.
  if (!request_.body.empty()) add("Expect:");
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
  set(CURLOPT_PROXY, "");
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_QUICK_EXIT, 1L);  // Giving up must not wait for a name look-up that hangs.
  // libcurl silently sends a request again when a reused connection closes, or an HTTP/2 stream is refused.
  set(CURLOPT_FRESH_CONNECT, 1L);
  set(CURLOPT_FORBID_REUSE, 1L);
  set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  set(CURLOPT_TCP_KEEPALIVE, 1L);  // Notices a peer that vanishes during a long wait.
  set(CURLOPT_CONNECTTIMEOUT, connect_timeout_seconds);
  // Zero would mean no limit.
  set(CURLOPT_TIMEOUT_MS, std::max<long>(1, std::chrono::ceil<std::chrono::milliseconds>(request_.timeout).count()));
  if (!request_.ca_file.empty()) {
    set(CURLOPT_CAINFO, request_.ca_file.c_str());
    set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
  }
  set(CURLOPT_USERAGENT, "tablecue");
  set(CURLOPT_HTTPHEADER, headers_.get());
  set(CURLOPT_ERRORBUFFER, error_.data());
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
  if (result == CURLE_OK || body_capped_) {
    long status = 0;
    curl_easy_getinfo(handle_.get(), CURLINFO_RESPONSE_CODE, &status);
    reply_.status = static_cast<unsigned>(status);
    if (status != 0) return std::move(reply_);
    result = CURLE_GOT_NOTHING;
  }
  if (reply_.error.empty()) reply_.error = error_[0] != '\0' ? valid_utf8(error_.data()) : curl_easy_strerror(result);
  // libcurl also says "unsupported protocol" of a server that answers in something other than HTTP.
  const bool wrong_scheme = result == CURLE_UNSUPPORTED_PROTOCOL && !ascii_lower(request_.url).starts_with("http");
  const bool unsendable = reply_.unsendable || wrong_scheme || result == CURLE_URL_MALFORMAT;
  const bool unconnected = result == CURLE_COULDNT_RESOLVE_HOST || result == CURLE_COULDNT_CONNECT ||
                           result == CURLE_SSL_CONNECT_ERROR || result == CURLE_PEER_FAILED_VERIFICATION ||
                           result == CURLE_SSL_CACERT_BADFILE;
  return {.error = std::move(reply_.error), .unsendable = unsendable, .unsent = unsendable || unconnected};
}

}  // namespace tablecue
