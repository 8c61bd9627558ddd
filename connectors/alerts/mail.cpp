#include "connectors/alerts/mail.h"

#include <algorithm>
#include <array>
#include <memory>

#include <curl/curl.h>
#include <fmt/chrono.h>

#include "base/encoding.h"
#include "base/lease.h"
#include "base/text.h"
#include "connectors/alerts/mail_token.h"
#include "connectors/client/transfer.h"
#include "connectors/stores/fault.h"

namespace tablecue {
namespace {

constexpr long connect_timeout_seconds = 15;  // Up to the end of the login.
constexpr long timeout_seconds = 60;

// RFC 5322 allows lines of 998 bytes, and RFC 2045 and 2047 allow encoded ones of 76.
constexpr std::size_t max_plain_line = 900;
constexpr std::size_t max_encoded_line = 75;
constexpr std::size_t max_encoded_word = 40;  // Before its last character, which may take 12 more.

bool is_printable(char byte) { return byte >= ' ' && byte < 0x7f; }

std::string in_hex(char byte) { return fmt::format("={:02X}", static_cast<unsigned char>(byte)); }

// RFC 2047, in words that each hold whole characters.
std::string encoded_words(std::string_view text) {
  constexpr std::string_view opening = "=?utf-8?Q?";
  std::string words(opening);
  std::size_t word_start = words.size();
  for (const char byte : text) {
    if (words.size() - word_start >= max_encoded_word && (byte & 0xc0) != 0x80) {
      words.append("?=\r\n ").append(opening);
      word_start = words.size();
    }
    words += is_word({&byte, 1}, "") ? std::string(1, byte) : in_hex(byte);
  }
  return words + "?=";
}

// Text that only looks like an encoded word is encoded too, so that no reader decodes it.
bool fits_header(std::string_view text) {
  return text.size() <= max_plain_line && std::ranges::all_of(text, is_printable) && text.find("=?") == text.npos;
}

std::string_view setting(const SmtpSpec& smtp, const std::string& key) {
  const auto found = smtp.settings.find(key);
  return found == smtp.settings.end() ? std::string_view() : found->second;
}

std::string sender_of(const SmtpSpec& smtp) {
  const std::string_view name = setting(smtp, "from_name");
  if (name.empty()) return smtp.from;
  const bool is_plain = fits_header(name) && name.find_first_of("\"\\") == name.npos;
  return fmt::format("{} <{}>", is_plain ? fmt::format("\"{}\"", name) : encoded_words(name), smtp.from);
}

bool needs_encoding(std::string_view body) {
  std::size_t column = 0;
  return std::ranges::any_of(body, [&](char byte) {
    column = byte == '\n' ? 0 : column + 1;
    return column > max_plain_line || (byte != '\n' && !is_printable(byte));
  });
}

// With CRLF, and quoted-printable if `is_encoded`. libcurl doubles a dot at the start of a line.
std::string body_on_the_wire(std::string_view body, bool is_encoded) {
  std::string wire;
  std::size_t line_start = 0;
  for (std::size_t at = 0; at < body.size(); ++at) {
    const char byte = body[at];
    if (byte == '\n') {
      line_start = wire.append("\r\n").size();
      continue;
    }
    const bool is_plain = is_printable(byte) && byte != '=' && !body.substr(at).starts_with(" \n");
    const std::string piece = is_plain || !is_encoded ? std::string(1, byte) : in_hex(byte);
    if (is_encoded && wire.size() - line_start + piece.size() > max_encoded_line)
      line_start = wire.append("=\r\n").size();
    wire += piece;
  }
  return wire;
}

std::string text_of(const SmtpSpec& smtp, const Mail& mail) {
  const bool is_encoded = needs_encoding(mail.body);
  const std::time_t date = std::chrono::floor<std::chrono::seconds>(mail.date).time_since_epoch().count();
  return fmt::format(
      "Date: {:%a, %d %b %Y %H:%M:%S} +0000\r\nFrom: {}\r\nTo: {}\r\nSubject: {}\r\nMessage-ID: <{}{}>\r\n"
      "Auto-Submitted: auto-generated\r\nMIME-Version: 1.0\r\nContent-Type: text/plain; charset=utf-8\r\n"
      "Content-Transfer-Encoding: {}\r\n\r\n{}",
      fmt::gmtime(date), sender_of(smtp), mail.to,
      fits_header(mail.subject) ? mail.subject : encoded_words(mail.subject), mail.id,
      smtp.from.substr(smtp.from.find('@')), is_encoded ? "quoted-printable" : "7bit",
      body_on_the_wire(mail.body, is_encoded));
}

std::size_t on_read(char* buffer, std::size_t, std::size_t size, void* unsent) {
  auto& rest = *static_cast<std::string_view*>(unsent);
  const std::size_t count = rest.copy(buffer, size);
  rest.remove_prefix(count);
  return count;
}

// Keeps the last line in which the server refuses something.
std::size_t on_reply_line(char* data, std::size_t, std::size_t size, void* refusal) {
  if (size > 0 && (data[0] == '4' || data[0] == '5')) static_cast<std::string*>(refusal)->assign(data, size);
  return size;
}

// In each form in which the login sends them.
std::vector<std::string> login_secrets(const SmtpSpec& smtp, const SharedCredential& token) {
  const std::string_view user = setting(smtp, "username");
  const std::string secret(token ? token->bearer : setting(smtp, "password"));
  return {secret, base64_encoded(secret), base64_encoded(fmt::format("{0}{1}{0}{2}", '\0', user, secret)),
          base64_encoded(fmt::format("user={}\1auth=Bearer {}\1\1", user, secret))};
}

int on_progress(void* stop, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  return static_cast<const std::stop_token*>(stop)->stop_requested() ? 1 : 0;
}

// A login needs TLS, whatever else the settings say.
long use_of_tls(const SmtpSpec& smtp) {
  const std::string_view starttls = setting(smtp, "starttls");
  if (!setting(smtp, "username").empty() || starttls == "required") return CURLUSESSL_ALL;
  return starttls == "never" ? CURLUSESSL_NONE : CURLUSESSL_TRY;
}

std::string explain(CURLcode result, std::string_view detail, long reply_code, bool has_token) {
  switch (result) {
    case CURLE_USE_SSL_FAILED: return "the mail server does not take STARTTLS, so nothing was sent";
    case CURLE_LOGIN_DENIED:
      return has_token ? "the mail server refuses the OAuth token. Check that it may send as smtp.username"
                       : "the mail server refuses the login. Check smtp.username and smtp.password";
    case CURLE_PEER_FAILED_VERIFICATION:
      return fmt::format("the mail server's certificate is not trusted ({}). Check smtp.ca_file", detail);
    case CURLE_WEIRD_SERVER_REPLY: return fmt::format("the mail server answered {}", reply_code);
    default: return std::string(detail);
  }
}

}  // namespace

SendResult send_mail(const SmtpSpec& smtp, const Mail& mail, const std::stop_token& stop) try {
  start_curl();
  const SharedCredential token = mail_token(smtp, nullptr, stop);
  std::string refusal;
  const std::string text = text_of(smtp, mail);
  std::string_view unsent = text;
  std::array<char, CURL_ERROR_SIZE> error{};
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> recipients(
      curl_slist_append(nullptr, mail.to.c_str()), curl_slist_free_all);
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle(curl_easy_init(), curl_easy_cleanup);
  bool is_set_up = handle && recipients;
  const auto set = [&](CURLoption option, auto value) {
    is_set_up = is_set_up && curl_easy_setopt(handle.get(), option, value) == CURLE_OK;
  };
  set(CURLOPT_URL, smtp.url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "smtp,smtps");
  set_outbound(handle.get(), smtp.outbound);
  set(CURLOPT_HTTPPROXYTUNNEL, 1L);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_QUICK_EXIT, 1L);
  set(CURLOPT_FORBID_REUSE, 1L);  // So that the wait after QUIT is under this handle's limits too.
  set(CURLOPT_CONNECTTIMEOUT, connect_timeout_seconds);
  set(CURLOPT_TIMEOUT, timeout_seconds);
  set(CURLOPT_SERVER_RESPONSE_TIMEOUT, timeout_seconds);
  set(CURLOPT_USE_SSL, use_of_tls(smtp));
  for (const auto& [key, value] : smtp.settings) {
    if (key == "username") set(CURLOPT_USERNAME, value.c_str());
    if (key == "password") set(CURLOPT_PASSWORD, value.c_str());
  }
  if (token) {
    set(CURLOPT_XOAUTH2_BEARER, token->bearer.c_str());
    set(CURLOPT_LOGIN_OPTIONS, "AUTH=XOAUTH2");
  }
  set(CURLOPT_HEADERFUNCTION, &on_reply_line);
  set(CURLOPT_HEADERDATA, &refusal);
  set(CURLOPT_MAIL_FROM, smtp.from.c_str());
  set(CURLOPT_MAIL_RCPT, recipients.get());
  set(CURLOPT_UPLOAD, 1L);
  set(CURLOPT_READFUNCTION, &on_read);
  set(CURLOPT_READDATA, &unsent);
  set(CURLOPT_NOPROGRESS, 0L);
  set(CURLOPT_XFERINFOFUNCTION, &on_progress);
  set(CURLOPT_XFERINFODATA, &stop);
  set(CURLOPT_ERRORBUFFER, error.data());
  if (!is_set_up) return {.error = "libcurl refuses the smtp settings"};

  require_lease();
  const CURLcode result = curl_easy_perform(handle.get());
  if (result == CURLE_OK) return {};
  long reply_code = 0;
  curl_easy_getinfo(handle.get(), CURLINFO_RESPONSE_CODE, &reply_code);
  if (token && result == CURLE_LOGIN_DENIED) mail_token(smtp, token, stop);  // It may have been revoked.
  const std::string detail = error[0] != '\0' ? valid_utf8(error.data()) : curl_easy_strerror(result);
  return {.error = explain(result, detail, reply_code, token != nullptr),
          .reason = reason_from(refusal, login_secrets(smtp, token)),
          .content_is_refused = unsent.empty() && reply_code >= 500};
} catch (const ReadFault& fault) {
  return {.error = fmt::format("there is no token for the mail server: {}", fault.what())};
}

}  // namespace tablecue
