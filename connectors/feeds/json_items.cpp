#include "connectors/feeds/json_items.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/byte_order_mark.h"
#include "base/encoding.h"
#include "base/refusal.h"
#include "base/text.h"

namespace tablecue {
namespace {

// A workspace that has grown for a larger item is freed after use.
constexpr std::size_t max_kept_item_bytes = std::size_t{64} << 10;

bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }
bool is_space(char byte) { return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t'; }

// What stands at the start of `text`, up to the next space or punctuation.
std::string_view first_word(std::string_view text) {
  const auto ends_word = [](char byte) {
    return is_space(byte) || byte == ',' || byte == '}' || byte == ']' || byte == '"' || byte == '{' || byte == '[';
  };
  return {text.begin(), std::find_if(text.begin() + 1, text.end(), ends_word)};
}

bool is_json_number(std::string_view text) {
  const auto take = [&](char wanted) {
    const bool found = text.starts_with(wanted);
    if (found) text.remove_prefix(1);
    return found;
  };
  const auto take_digits = [&] {
    const std::size_t count = std::ranges::find_if_not(text, is_digit) - text.begin();
    text.remove_prefix(count);
    return count > 0;
  };
  take('-');
  if (!take('0') && !take_digits()) return false;
  if (take('.') && !take_digits()) return false;
  if (take('e') || take('E')) {
    if (!take('+')) take('-');
    if (!take_digits()) return false;
  }
  return text.empty();
}

Refusal bad_body(const std::string& message) { return Refusal(Refusal::Kind::bad_input, message); }

}  // namespace

struct JsonItems::Workspace {
  JsonParser parser{};
  std::string item{};
};

std::unique_ptr<JsonItems::Workspace>& JsonItems::spare_workspace() {
  thread_local std::unique_ptr<Workspace> spare;
  return spare;
}

JsonItems::JsonItems(std::string_view body)
    : transcoded_(utf8_from_utf16(body)), text_(transcoded_ ? *transcoded_ : body) {
  skip_space();
  if (at_ == text_.size()) throw bad_body("the body is empty. Send a JSON object, an array of them, or JSON Lines.");
  in_array_ = text_[at_] == '[';
  if (in_array_) {
    ++at_;
    skip_space();
  }
  workspace_ = spare_workspace() ? std::move(spare_workspace()) : std::make_unique<Workspace>();
}

JsonItems::~JsonItems() {
  if (workspace_->item.capacity() <= max_kept_item_bytes) spare_workspace() = std::move(workspace_);
}

std::optional<Json> JsonItems::next() {
  if (!reach_item()) return std::nullopt;
  ++item_number_;
  item_start_ = at_;
  copy_item();
  const std::optional<Json> value = workspace_->parser.parse(workspace_->item, this);
  if (!value) refuse_item(workspace_->parser.problem());
  skip_space();
  return value;
}

std::string_view JsonItems::number_at(std::size_t offset) const { return first_word(text_.substr(offset)); }

// Joined files have a byte order mark before each.
void JsonItems::skip_space() {
  while (at_ < text_.size()) {
    if (is_space(text_[at_])) {
      ++at_;
    } else if (text_.substr(at_).starts_with(byte_order_mark)) {
      at_ += byte_order_mark.size();
    } else {
      return;
    }
  }
}

// Passes the punctuation before the next item. False at the proper end of the body.
bool JsonItems::reach_item() {
  if (!in_array_) return at_ < text_.size();
  if (text_.substr(at_).starts_with(']')) {
    ++at_;
    skip_space();
    if (at_ == text_.size()) return false;
    throw bad_body(fmt::format("the array is followed by {}. Send one array, or one object on each line.",
                               quote(text_.substr(at_))));
  }
  if (item_number_ > 0 && at_ < text_.size()) {
    if (text_[at_] != ',') refuse_item("is followed by neither a comma nor the array's end");
    ++at_;
    skip_space();
    if (text_.substr(at_).starts_with(']')) refuse_item("is the last, so JSON allows no comma after it");
  }
  if (at_ == text_.size()) {
    throw bad_body(fmt::format("the body is cut short after item {}: the array is never closed", item_number_));
  }
  return true;
}

void JsonItems::copy_item() {
  std::string& item = workspace_->item;
  item.clear();
  const std::size_t max_depth = max_json_depth - (in_array_ ? 1 : 0);
  std::size_t depth = 0;
  std::size_t copied_to = at_;
  do {
    if (at_ == text_.size()) refuse_item("is cut short: a bracket is never closed");
    const char byte = text_[at_];
    if (byte == '"') {
      skip_string();
    } else if (byte == '{' || byte == '[') {
      if (++depth > max_depth) refuse_item(fmt::format("is nested deeper than {} levels", max_json_depth));
      ++at_;
    } else if (byte == '}' || byte == ']' || byte == ',' || byte == ':' || is_space(byte)) {
      if (depth == 0) refuse_item(fmt::format("is not valid JSON: a stray '{}' stands where it should start", byte));
      if (byte == '}' || byte == ']') --depth;
      ++at_;
    } else {
      const std::string_view word = first_word(text_.substr(at_));
      if (is_json_number(word)) {
        const fmt::format_int offset(at_);
        item.append(text_, copied_to, at_ - copied_to).append(offset.data(), offset.size());
        copied_to = at_ + word.size();
      } else if (word != "true" && word != "false" && word != "null") {
        refuse_item(fmt::format("is not valid JSON: {} is neither a number nor in double quotes", quote(word)));
      }
      at_ += word.size();
    }
  } while (depth > 0);
  item.append(text_, copied_to, at_ - copied_to);
}

void JsonItems::skip_string() {
  for (auto end = text_.find('"', at_ + 1); end != std::string_view::npos; end = text_.find('"', end + 1)) {
    const std::size_t backslashes = end - 1 - text_.find_last_not_of('\\', end - 1);
    if (backslashes % 2 == 1) continue;
    at_ = end + 1;
    return;
  }
  refuse_item("is cut short: a string is never closed");
}

void JsonItems::refuse_item(std::string_view problem) const {
  const auto line = 1 + std::ranges::count(text_.substr(0, item_start_), '\n');
  throw bad_body(fmt::format("item {} (line {}) {}", item_number_, line, problem));
}

}  // namespace tablecue
