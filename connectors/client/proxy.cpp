#include "connectors/client/proxy.h"

#include <algorithm>
#include <memory>

#include <curl/curl.h>
#include <fmt/core.h>

namespace tablecue {
namespace {

bool mentions_any(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return text.find(word) != text.npos; });
}

}  // namespace

std::string proxy_refusal(const OutboundReply& reply, std::string_view status_line) {
  if (reply.status == 407) return "the proxy wants a user and password, or refuses them (HTTP 407)";
  const bool is_tinyproxy = reply.header("server").starts_with("tinyproxy");
  const bool is_own_refusal = is_tinyproxy || mentions_any(reply.header("x-squid-error"), {"ERR_ACCESS_DENIED"}) ||
                              mentions_any(reply.header("proxy-status"), {"error=http_request_denied"});
  if (is_own_refusal && (reply.status == 401 || reply.status == 403)) {
    return fmt::format("the proxy refuses the request (HTTP {})", reply.status);
  }
  // By RFC 9209, and in the words of Squid and Tinyproxy. Any other 5xx may have come after the request arrived.
  const bool is_unconnected =
      mentions_any(reply.header("proxy-status"),
                   {"error=dns_", "error=destination_", "error=connection_refused", "error=connection_timeout"}) ||
      mentions_any(reply.header("x-squid-error"), {"ERR_CONNECT_FAIL", "ERR_DNS_FAIL"}) ||
      (is_tinyproxy && mentions_any(status_line, {"Unable to connect"}));
  if (reply.status / 100 != 5 || !is_unconnected) return {};
  return fmt::format("the proxy cannot connect to it (HTTP {})", reply.status);
}

std::string without_proxy_address(std::string error, const std::string& proxy) {
  if (proxy.empty()) return error;
  const auto replace = [&error](const std::string& address, std::string_view words) {
    if (const auto at = error.find(address); at != std::string::npos) error.replace(at, address.size(), words);
  };
  replace(proxy, "***");
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> url(curl_url(), curl_url_cleanup);
  if (curl_url_set(url.get(), CURLUPART_URL, proxy.c_str(), CURLU_NON_SUPPORT_SCHEME) != CURLUE_OK) return error;
  const auto part = [&url](CURLUPart which, const char* otherwise) {
    char* text = nullptr;
    curl_url_get(url.get(), which, &text, 0);
    const std::unique_ptr<char, decltype(&curl_free)> owned(text, curl_free);
    return std::string(text != nullptr ? text : otherwise);
  };
  std::string host = part(CURLUPART_HOST, "");
  std::erase_if(host, [](char byte) { return byte == '[' || byte == ']'; });
  const std::string port = part(CURLUPART_PORT, part(CURLUPART_SCHEME, "") == "https" ? "443" : "1080");
  replace(fmt::format("{} port {} ", host, port), "the proxy ");
  replace(fmt::format("{}:{}", host, port), "the proxy");
  replace("proxy: " + host, "proxy");
  replace(fmt::format("'{}'", host), "'***'");
  return error;
}

}  // namespace tablecue
