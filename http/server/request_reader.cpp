#include "http/server/request_reader.h"

#include <optional>
#include <utility>

#include <boost/beast/http/basic_parser.hpp>
#include <boost/url/pct_string_view.hpp>
#include <fmt/core.h>

#include "base/inflate.h"
#include "base/text.h"
#include "http/server/server.h"

namespace tablecue {
namespace {

namespace beast = boost::beast;

// Stands for what a request costs on its way through the daemon, however short it is.
constexpr std::size_t fixed_charge_bytes = 1024;

Refusal bad_request(const std::string& message) { return Refusal(Refusal::Kind::bad_input, message); }

Refusal body_too_large(std::size_t limit, std::string_view when = "") {
  if (limit == 0) return Refusal(Refusal::Kind::too_large, "this request takes no body");
  return Refusal(Refusal::Kind::too_large,
                 fmt::format("the body is larger than {} MiB{}. Send it in several requests.", limit >> 20, when));
}

ProtocolError header_too_large() {
  return ProtocolError(
      431, fmt::format("the header is longer than {} bytes or {} fields", max_header_bytes, max_header_fields));
}

std::string percent_decoded(std::string_view text, bool plus_is_space) {
  const auto encoded = boost::urls::make_pct_string_view(text);
  if (!encoded) throw bad_request("the URL has a % without two hexadecimal digits. Write a percent sign as %25.");
  boost::urls::encoding_opts options;
  options.space_as_plus = plus_is_space;
  return encoded->decode(options);
}

// Removes and returns what stands before the first separator, which goes too.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view first = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(first.size() + 1, text.size()));
  return first;
}

// Boost.URL's grammar would refuse the backticks, braces and raw UTF-8 that curl sends as they are typed.
void read_target(std::string_view target, Request& request) {
  if (!target.starts_with('/')) throw bad_request("the request's target must be a path that starts with /");
  std::string_view path = take_until(target, '?').substr(1);
  request.path.reserve(4);
  while (!path.empty()) request.path.push_back(percent_decoded(take_until(path, '/'), false));
  while (!target.empty()) {
    std::string_view value = take_until(target, '&');
    if (value.empty()) continue;
    const std::string name = percent_decoded(take_until(value, '='), true);
    if (!request.query.emplace(name, percent_decoded(value, true)).second) {
      throw bad_request(fmt::format("the query has {} twice", quote(name)));
    }
  }
}

// Fills a Request directly, with no Beast message in between. Its callbacks throw to refuse.
class Parser final : public beast::http::basic_parser<true> {
 public:
  Parser(const Authorizer& authorizer, bool over_tls) : authorizer_(authorizer) {
    request.over_tls = over_tls;
    header_limit(max_header_bytes);
    body_limit(max_body_bytes);
  }

  Request request;
  ReplyForm form;
  std::size_t header_bytes{};
  bool gzip_declared{};
  bool expects_continue{};
  BodyPolicy policy;

  void require_room_for(std::uint64_t body_bytes, std::string_view when = "") const {
    const std::size_t limit = policy.max_body_bytes.value_or(max_body_bytes);
    if (body_bytes > limit) throw body_too_large(limit, when);
  }

 private:
  using Text = beast::string_view;
  using Error = beast::error_code;
  using Field = beast::http::field;

  void on_request_impl(beast::http::verb verb, Text method, Text target, int version, Error&) override {
    form.head_only = verb == beast::http::verb::head;
    form.http_1_0 = version == 10;
    request.method = form.head_only ? "GET" : std::string_view(method);
    request.headers.reserve(8);
    read_target(target, request);
  }

  void on_field_impl(Field field, Text name, Text value, Error&) override {
    if (is_header_done()) return;  // A trailer would slip past the authorizer.
    if (request.headers.size() == max_header_fields) throw header_too_large();
    request.headers.emplace_back(ascii_lower(name), value);
    if (field == Field::host && std::exchange(has_host_, true)) throw bad_request("the Host header is given twice");
    if (field == Field::expect) expects_continue = !form.http_1_0 && beast::iequals(value, "100-continue");
    if (field == Field::content_encoding) read_encoding(value);
    if (field == Field::transfer_encoding && !beast::iequals(value, "chunked")) {
      throw bad_request(fmt::format("Transfer-Encoding is {}. Only chunked is understood.", quote(value)));
    }
  }

  void read_encoding(std::string_view value) {
    const std::string name = ascii_lower(value);
    if (name.empty() || name == "identity") return;
    if ((name != "gzip" && name != "x-gzip") || std::exchange(gzip_declared, true)) {
      throw ProtocolError(415, fmt::format("Content-Encoding is {}. Send the body plain, or in gzip.", quote(value)));
    }
  }

  void on_header_impl(Error&) override {
    if (!has_host_ && !form.http_1_0) throw bad_request("the Host header is missing");
    policy = authorizer_(request);
    require_room_for(content_length().value_or(0));
  }

  // Nothing is reserved for the promised length: only bytes that arrive take memory.
  std::size_t on_body_impl(Text bytes, Error&) override {
    require_room_for(request.body.size() + bytes.size());
    request.body.append(bytes.data(), bytes.size());
    return bytes.size();
  }

  std::size_t on_chunk_body_impl(std::uint64_t, Text bytes, Error& error) override {
    return on_body_impl(bytes, error);
  }

  void on_response_impl(int, Text, int, Error&) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>&, Error&) override {}
  void on_chunk_header_impl(std::uint64_t, Text, Error&) override {}
  void on_finish_impl(Error&) override {}

  const Authorizer& authorizer_;
  bool has_host_{};
};

}  // namespace

// A Beast parser serves one message only.
struct RequestReader::State {
  std::optional<Parser> parser{};
};

RequestReader::RequestReader(Charge& charge, Authorizer authorizer, bool over_tls)
    : charge_(charge), authorizer_(std::move(authorizer)), over_tls_(over_tls), state_(std::make_unique<State>()) {
  reset();
}

RequestReader::~RequestReader() = default;

std::size_t RequestReader::put(std::string_view bytes) {
  Parser& parser = *state_->parser;
  // Some clients send a blank line after a body.
  std::size_t used = parser.got_some() ? 0 : std::min(bytes.find_first_not_of("\r\n"), bytes.size());
  while (used < bytes.size() && !parser.is_done()) {
    const bool in_header = !parser.is_header_done();
    // No chunked body ends in fewer bytes than these, and Beast 1.81 asserts as much of an empty one.
    constexpr std::string_view last_chunk = "0\r\n\r\n";
    if (!in_header && parser.chunked() && bytes[used] == '0' && bytes.size() - used < last_chunk.size()) break;
    beast::error_code error;
    const std::size_t step = parser.put(boost::asio::buffer(bytes.substr(used)), error);
    used += step;
    // Beast's own limit starts over with each piece of a header.
    if (in_header) parser.header_bytes += step;
    if (error == beast::http::error::header_limit || parser.header_bytes > max_header_bytes) throw header_too_large();
    if (error == beast::http::error::body_limit) throw body_too_large(max_body_bytes);
    if (error == beast::http::error::need_more) {
      if (bytes.size() - used <= max_header_bytes) break;
      if (in_header) throw header_too_large();
      throw bad_request(fmt::format("a chunk's header or the trailer is longer than {} bytes", max_header_bytes));
    }
    if (error) throw bad_request(fmt::format("the request is not valid HTTP/1.1: {}", error.message()));
  }
  if (!parser.is_done()) charge_.raise_to(parser.request.body.size());
  return used;
}

bool RequestReader::started() const { return state_->parser->got_some(); }
bool RequestReader::has_header() const { return state_->parser->is_header_done(); }
bool RequestReader::whole() const { return state_->parser->is_done(); }

ReplyForm RequestReader::reply_form() const {
  ReplyForm form = state_->parser->form;
  form.keep_alive = whole() && state_->parser->keep_alive();
  return form;
}

bool RequestReader::take_continue() { return has_header() && std::exchange(state_->parser->expects_continue, false); }

Request RequestReader::take() {
  Parser& parser = *state_->parser;
  std::string& body = parser.request.body;
  const std::size_t as_sent = fixed_charge_bytes + parser.header_bytes + body.size();
  charge_.raise_to(as_sent);
  if (parser.policy.check_body) parser.policy.check_body(parser.request);
  if (looks_like_gzip(body) || (parser.gzip_declared && !body.empty())) {
    body = inflated(body, Packing::gzip_members, [&](std::size_t size) {
      parser.require_room_for(size, " after gunzip");
      charge_.raise_to(as_sent + size);
    });
  }
  return std::move(parser.request);
}

void RequestReader::reset() { state_->parser.emplace(authorizer_, over_tls_); }

}  // namespace tablecue
