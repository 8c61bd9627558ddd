#include "http/server/reply_text.h"

#include <boost/beast/http/status.hpp>

namespace tablecue {
namespace {

void append_on_one_line(std::string& text, std::string_view part) {
  for (const char byte : part) text += static_cast<unsigned char>(byte) < 0x20 || byte == 0x7f ? ' ' : byte;
}

}  // namespace

void append_reply(std::string& text, const Response& response, ReplyForm form) {
  namespace http = boost::beast::http;
  const std::string_view reason = http::obsolete_reason(http::int_to_status(response.status));
  const bool has_content = response.status != 204 && response.status != 304;

  text.append("HTTP/1.1 ").append(std::to_string(response.status)).append(" ").append(reason);
  if (has_content) {
    text.append("\r\nContent-Type: ").append(response.content_type);
    text.append("\r\nContent-Length: ").append(std::to_string(response.body.size()));
  }
  text.append("\r\nX-Content-Type-Options: nosniff\r\n");
  if (!form.keep_alive) {
    text.append("Connection: close\r\n");
  } else if (form.http_1_0) {
    text.append("Connection: keep-alive\r\n");
  }
  for (const auto& [name, value] : response.headers) {
    append_on_one_line(text, name);
    text.append(": ");
    append_on_one_line(text, value);
    text.append("\r\n");
  }
  text.append("\r\n");
  if (has_content && !form.head_only) text.append(response.body);
}

}  // namespace tablecue
