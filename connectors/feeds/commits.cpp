#include "connectors/feeds/commits.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/refusal.h"
#include "base/text.h"
#include "connectors/feeds/json_items.h"
#include "connectors/feeds/values.h"

namespace tablecue {
namespace {

// In the order of commit_fields.
enum class Field { table, version, id, event, data_change, operation, timestamp, partitions, table_id };

// In the order of Event. Only an operator can reset a table.
constexpr auto event_names =
    std::to_array<std::string_view>({"commit", "create", "drop", "access_lost", "access_restored"});

// For a message: a scalar as it was written, else its kind.
std::string describe(Json value) {
  constexpr std::size_t max_shown_digits = 40;
  if (value.is_string()) return quote(value.string());
  if (value.text().empty()) return value.is_array() ? "an array" : value.is_object() ? "an object" : "null";
  return fmt::format("{}{}", value.text().substr(0, max_shown_digits),
                     value.text().size() > max_shown_digits ? "..." : "");
}

class CommitReader {
 public:
  CommitReader(std::string_view body, std::string_view idempotency_key)
      : items_(body), idempotency_key_(idempotency_key) {}

  std::vector<Notice> read_all() {
    std::vector<Notice> notices;
    while (const std::optional<Json> item = items_.next()) {
      if (notices.size() == max_items_in_request) refuse_size(max_items_in_request, "items");
      read_notice(*item, notices.emplace_back());
    }
    return notices;
  }

  Notice read_only_item() {
    numbers_items_ = false;
    Notice notice;
    read_notice(*items_.next(), notice);
    return notice;
  }

 private:
  void read_notice(Json item, Notice& notice) {
    if (!item.is_object()) {
      refuse(fmt::format(R"(found {}. Write an object, such as {{"table": "sales.orders", "version": 7}}.)",
                         describe(item)));
    }
    Commit& commit = notice.commit;
    std::optional<bool> data_change;
    std::array<bool, commit_fields.size()> seen{};
    const auto read_field = [&](std::string_view name, Json value) {
      const std::size_t index = std::ranges::find(commit_fields, name) - commit_fields.begin();
      if (index == commit_fields.size()) return;
      field_ = name;
      if (std::exchange(seen[index], true)) refuse_field("is given twice");
      if (!value.exists()) return;
      switch (static_cast<Field>(index)) {
        case Field::table: notice.table = read_table(value); break;
        case Field::version: commit.version = read_version(value); break;
        case Field::id: commit.id = read_id(value); break;
        case Field::event: commit.event = read_event(value); break;
        case Field::data_change: data_change = read_boolean(value); break;
        case Field::operation: commit.operation = bounded(read_string(value)); break;
        case Field::timestamp: commit.timestamp = read_scalar(value, parse_timestamp); break;
        case Field::partitions: commit.partitions = read_partitions(value); break;
        case Field::table_id: commit.table_id = ascii_lower(trimmed(bounded(read_string(value)))); break;
      }
    };
    item.for_each_member(std::ref(read_field));  // By reference, or each commit would allocate a copy.
    if (notice.table.value.empty()) refuse(R"("table" is missing. Name the table that changed.)");
    commit.data_change = data_change ? *data_change : !is_maintenance(commit.operation);
    if (commit.id.empty() && !idempotency_key_.empty() && items_.stands_alone()) commit.id = id_from_header();
    if (commit.id.empty()) require_identity(commit);
  }

  void require_identity(const Commit& commit) const {
    if (commit.event == Event::commit && !commit.version) {
      refuse(R"("version" and "id" are both missing. A commit needs one, so that a repeat can be told from news.)");
    }
    if (commit.event == Event::create || commit.event == Event::drop) {
      refuse(R"("id" is missing. A create or a drop needs one, so that a repeat can be told from news.)");
    }
  }

  std::string_view id_from_header() const {
    std::string_view key = trimmed(idempotency_key_);
    if (key.size() >= 2 && key.starts_with('"') && key.ends_with('"')) key = key.substr(1, key.size() - 2);
    if (key.size() > max_name_bytes) {
      refuse(fmt::format("the Idempotency-Key header is longer than {} bytes", max_name_bytes));
    }
    if (valid_utf8(key) != key) refuse("the Idempotency-Key header is not valid UTF-8");
    return key;
  }

  TableName read_table(Json value) const {
    const std::string_view text = read_string(value);
    try {
      return parse_table_name(text);
    } catch (const Refusal& refusal) {
      refuse_field(refusal.what());
    }
  }

  Version read_version(Json value) const {
    if (value.is_string()) {
      const std::string_view text = trimmed(read_string(value));
      const std::size_t point = text.find('.');
      if (point != std::string_view::npos && text.substr(point) == ".000") {
        refuse_value(value, "The point may be a thousands separator. Write plain digits.");
      }
    }
    return read_scalar(value, parse_version);
  }

  std::string_view read_id(Json value) const {
    if (!value.is_number()) return bounded(read_string(value));
    const std::string_view digits = value.text();
    if (digits.find_first_of(".eE") != std::string_view::npos) {
      refuse_value(value, "A float may have been rounded. Write a string or an integer.");
    }
    return bounded(digits);
  }

  Event read_event(Json value) const {
    const std::string name = ascii_lower(trimmed(value.text()));
    const auto* found = std::ranges::find(event_names, name);
    if (found == event_names.end()) refuse_value(value, "Write commit, create, drop, access_lost or access_restored.");
    return static_cast<Event>(found - event_names.begin());
  }

  std::vector<PartitionValues> read_partitions(Json value) {
    static constexpr std::string_view expected = R"(Write an array of objects, such as [{"day": "2026-01-01"}].)";
    if (!value.is_array()) refuse_value(value, expected);
    std::vector<PartitionValues> partitions;
    value.for_each([&](Json member) {
      if (!member.is_object()) refuse_field(fmt::format("holds {}. {}", describe(member), expected));
      partitions.push_back(read_partition(member));
    });
    return partitions;
  }

  void count_partition_value() {
    if (++partition_values_ > max_partition_values_in_request)
      refuse_size(max_partition_values_in_request, "partition values");
  }

  PartitionValues read_partition(Json columns) {
    PartitionValues partition;
    columns.for_each_member([&](std::string_view column, Json value) {
      count_partition_value();
      if (value.is_array() || value.is_object()) {
        refuse_field(fmt::format("has {} for the column {}. Write a string, a number, a boolean or null.",
                                 describe(value), quote(column)));
      }
      const std::string_view text = value.text();
      if (std::max(column.size(), text.size()) > max_name_bytes) {
        refuse_field(fmt::format("has a column or value longer than {} bytes, at {}", max_name_bytes, quote(column)));
      }
      const auto [entry, is_new] = partition.try_emplace(std::string(column));
      if (!is_new) refuse_field(fmt::format("has the column {} twice in one partition", quote(column)));
      if (value.exists()) entry->second.emplace(text);
    });
    if (partition.empty()) count_partition_value();
    return partition;
  }

  bool read_boolean(Json value) const {
    if (!value.boolean()) refuse_value(value, "Write true or false, without quotes.");
    return *value.boolean();
  }

  std::string_view read_string(Json value) const {
    if (!value.is_string()) refuse_value(value, "Write a string.");
    return value.string();
  }

  template <class Value>
  Value read_scalar(Json value, Value (*parse)(std::string_view)) const {
    try {
      return parse(trimmed(value.text()));
    } catch (const Refusal& refusal) {
      refuse_value(value, refusal.what());
    }
  }

  std::string_view bounded(std::string_view text) const {
    if (text.size() > max_name_bytes) refuse_field(fmt::format("is longer than {} bytes", max_name_bytes));
    return text;
  }

  [[noreturn]] void refuse(std::string_view problem) const {
    const std::string item = numbers_items_ ? fmt::format("item {}: ", items_.item_number()) : "";
    throw Refusal(Refusal::Kind::bad_input, item + std::string(problem));
  }

  [[noreturn]] void refuse_field(std::string_view problem) const { refuse(fmt::format(R"("{}" {})", field_, problem)); }

  [[noreturn]] void refuse_value(Json found, std::string_view expected) const {
    refuse_field(fmt::format("is {}. {}", describe(found), expected));
  }

  [[noreturn]] static void refuse_size(std::size_t limit, std::string_view of_what) {
    throw Refusal(Refusal::Kind::too_large,
                  fmt::format("the body has more than {} {}. Send it in several requests.", limit, of_what));
  }

  JsonItems items_;
  std::string_view idempotency_key_;
  std::string_view field_;  // The one being read.
  std::size_t partition_values_{};
  bool numbers_items_{true};
};

}  // namespace

std::vector<Notice> parse_commits(std::string_view body, std::string_view idempotency_key) {
  return CommitReader(body, idempotency_key).read_all();
}

Notice parse_commit_fields(const TextMap& fields) {
  std::string item = "{";
  for (const auto& [name, json] : fields) item += fmt::format(R"({}"{}":{})", item.size() > 1 ? "," : "", name, json);
  item += '}';
  return CommitReader(item, {}).read_only_item();
}

}  // namespace tablecue
