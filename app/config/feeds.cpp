#include "app/config/feeds.h"

#include <algorithm>

#include "base/refusal.h"
#include "base/text.h"
#include "connectors/feeds/mapped.h"
#include "connectors/feeds/registry.h"

namespace tablecue::config {
namespace {

// The name is a segment of the feed's address, and the `source` of its commits.
void check_name(const Value& key) {
  const std::string& name = as_name(key);
  if (name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") != std::string::npos) {
    key.refuse_as("Use lower-case letters, digits, - and _");
  }
  const std::vector<std::string_view> built_in = built_in_feeds();
  if (name == commits_source || name == log_source || std::ranges::find(built_in, name) != built_in.end()) {
    key.refuse_as("A built-in source has that name. Choose another");
  }
}

const std::string& as_pointer(const Value& value) {
  const std::string& text = as_text(value);
  if (text.empty() || !is_json_pointer(text) || has_control_character(text)) {
    value.refuse_as("Write a JSON pointer, such as /data/table or /rows/0/id, with ~0 for a ~ and ~1 for a / in a key");
  }
  return text;
}

class FeedReader {
 public:
  FeedReader(Reader& reader, FeedSpec& feed) : reader_(reader), feed_(feed) {}

  void read(const Value& map) {
    reader_.read_keys(map, {{"items", [&](const Value& value) { feed_.items = as_pointer(value); }},
                            {"fields", [&](const Value& value) { read_fields(value); }, Key::Presence::required},
                            {"constants", [&](const Value& value) { read_constants(value); }},
                            {"only_when", [&](const Value& value) { read_conditions(value); }}});
    if (!feed_.fields.contains("table") && !feed_.constants.contains("table")) {
      map.refuse("names no table. Give `table` under fields or constants");
    }
  }

 private:
  void read_fields(const Value& map) {
    const auto pointer = [&](const char* field) -> Key {
      return {field, [this, field](const Value& value) {
                std::string& entry = feed_.fields[field];  // Known to be given, even if it is refused.
                entry = as_pointer(value);
              }};
    };
    reader_.read_keys(map, {pointer("table"),
                            pointer("version"),
                            pointer("id"),
                            pointer("event"),
                            pointer("data_change"),
                            pointer("operation"),
                            pointer("timestamp"),
                            pointer("table_id"),
                            {"partitions", [&](const Value& value) { read_partitions(value); }}});
  }

  void read_partitions(const Value& value) {
    if (value.node.kind != Node::Kind::map) {
      feed_.fields["partitions"] = as_pointer(value);
      return;
    }
    reader_.read_entries(value, "the column", [&](const Entry& entry) {
      const std::string field = std::string(partition_column_prefix) + as_name(entry.key);
      feed_.fields[field] = as_pointer(reader_.value_of(entry.value, "the column " + entry.key.shown()));
    });
  }

  // A constant version or id would make every commit but the first a duplicate.
  void read_constants(const Value& map) {
    const auto constant = [&](const char* field) -> Key {
      return {field, [this, field](const Value& value) { read_constant(field, value); }};
    };
    reader_.read_keys(map, {constant("table"), constant("event"), constant("data_change"), constant("operation")});
  }

  void read_constant(const std::string& field, const Value& value) {
    if (feed_.fields.contains(field)) value.refuse("is under fields too. Keep one of them");
    std::string& text = feed_.constants[field];
    text = field == "data_change" ? fmt::format("{}", as_bool(value)) : as_name(value);
    try {
      check_constant(field, text);
    } catch (const Refusal& refusal) {
      if (value.written) value.refuse_as("A commit cannot have that value");
      std::string_view message = refusal.what();
      if (message.ends_with('.')) message.remove_suffix(1);
      throw Mistake(value.node.place, std::string(message));
    }
  }

  void read_conditions(const Value& map) {
    reader_.read_entries(map, "the pointer", [&](const Entry& entry) {
      const std::string& pointer = as_pointer(entry.key);
      const std::string wanted = as_name(reader_.value_of(entry.value, "the value for " + entry.key.shown()));
      feed_.only_when[pointer] = wanted;
    });
  }

  Reader& reader_;
  FeedSpec& feed_;
};

}  // namespace

std::vector<FeedSpec> read_feeds(Reader& reader, const Value& map) {
  std::vector<FeedSpec> feeds;
  reader.read_entries(map, "the feed's name", [&](const Entry& entry) {
    reader.mistakes().set_subject("feed " + entry.key.shown());
    check_name(entry.key);
    feeds.push_back({.name = entry.key.text});
    FeedReader(reader, feeds.back()).read(reader.value_of(entry.value, "the feed"));
  });
  reader.mistakes().set_subject("");
  return feeds;
}

}  // namespace tablecue::config
