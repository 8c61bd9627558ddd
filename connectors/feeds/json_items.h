#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "connectors/feeds/json.h"

namespace tablecue {

// Counts the array around the items, if there is one.
constexpr std::size_t max_json_depth = 64;

// Cuts a body into items, the members of one array or values in a row, and has simdjson parse each.
//
// simdjson rounds fractions and refuses integers past 64 bits, even in a field that nobody reads. So it is shown each
// number's offset in place of the number, and Json::text() reads the number from the body. Its On Demand API has
// the digits, but checks nothing that it skips, and one bad byte in an item fails all the items before it too.
class JsonItems {
 public:
  // The body must outlive this. Throws a Refusal if it is empty or in an unreadable encoding.
  explicit JsonItems(std::string_view body);
  ~JsonItems();
  JsonItems(const JsonItems&) = delete;
  JsonItems& operator=(const JsonItems&) = delete;

  // Valid until the next call. Throws a Refusal that names the item if the body is not whole, valid JSON.
  std::optional<Json> next();

  // Of the current item, from 1.
  std::size_t item_number() const { return item_number_; }

  // True if the current item is the whole body, with no array around it.
  bool stands_alone() const { return !in_array_ && item_number_ == 1 && at_ == text_.size(); }

  // The number at this offset, as the sender wrote it.
  std::string_view number_at(std::size_t offset) const;

 private:
  struct Workspace;

  // This thread's workspace, while nobody uses it.
  static std::unique_ptr<Workspace>& spare_workspace();

  void skip_space();
  bool reach_item();
  void copy_item();
  void skip_string();
  [[noreturn]] void refuse_item(std::string_view problem) const;

  std::optional<std::string> transcoded_;
  std::string_view text_;
  std::unique_ptr<Workspace> workspace_;
  std::size_t at_{};
  std::size_t item_start_{};
  std::size_t item_number_{};
  bool in_array_{};
};

}  // namespace tablecue
