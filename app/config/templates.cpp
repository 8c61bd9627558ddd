// The half of Jobs that makes a template's jobs.

#include "app/config/jobs.h"
#include "app/config/patterns.h"
#include "base/text.h"

namespace tablecue::config {
namespace {

// Whoever may make a table chooses its name, which must not become code in a command or change a URL.
bool is_plain_name(std::string_view name) {
  return !name.starts_with('-') && std::ranges::all_of(name, [](char byte) {
    return static_cast<unsigned char>(byte) >= 0x80 || is_word({&byte, 1}, "_-.");
  });
}

TextMap parts_of_table(const std::string& name) {
  TextMap each{{"", name}, {"catalog", ""}, {"schema", ""}};
  std::string rest = name;
  for (const char* const part : {"table", "schema", "catalog"}) {
    const std::size_t dot = std::string_view(part) == "catalog" ? std::string::npos : rest.rfind('.');
    each[part] = rest.substr(dot + 1);
    rest.resize(dot == std::string::npos ? 0 : dot);
  }
  return each;
}

std::string as_item_text(const Value& value) {
  if (value.written) value.refuse("cannot come from the environment, since it goes into the names of jobs");
  return as_text(value);
}

}  // namespace

void Jobs::expand(const Entry& entry, const Value& for_each) {
  if (for_each.node.kind == Node::Kind::map) return expand_for_tables(entry, for_each);
  if (for_each.node.kind != Node::Kind::list) for_each.refuse_as("Write a list, or {tables: GLOB}");
  if (for_each.node.size == 0)
    left_out_.push_back(fmt::format("the template {} makes no job, since its list is empty.", entry.key.shown()));
  reader_.read_items(for_each, [&](const Value& item) {
    TextMap each;
    if (item.node.kind == Node::Kind::map) {
      for (const Entry& field : reader_.entries_of(item, "a key"))
        each[field.key.text] = as_item_text(reader_.value_of(field.value, field.key.text));
    } else {
      each[""] = as_item_text(item);
    }
    if (auto job = instance(entry, each)) add(*std::move(job));
  });
}

void Jobs::expand_for_tables(const Entry& entry, const Value& for_each) {
  std::vector<std::string> globs;
  std::vector<std::string> exclude;
  reader_.read_keys(for_each, {{"tables", [&](const Value& value) { globs = read_table_globs(reader_, value); },
                                Key::Presence::required},
                               {"exclude", [&](const Value& value) { exclude = read_table_globs(reader_, value); }}});
  Mistakes& mistakes = reader_.mistakes();
  tables_.set_naming(false);
  // The template's own mistakes are found before any table is, on a table that is made up.
  const TextMap sample = parts_of_table(fmt::format("{0}.{0}.{0}", sample_word));
  bool is_sound = true;
  for (const auto& [place, message] : mistakes.set_aside([&] { instance(entry, sample); })) {
    if (message.find(sample_word) != std::string::npos) continue;
    mistakes.add(place, message);
    is_sound = false;
  }
  const std::vector<TableName> names = is_sound ? tables_.matching(globs, exclude) : std::vector<TableName>{};
  for (const TableName& name : names) {
    std::optional<ReadJob> job;
    const auto problems = mistakes.set_aside([&] {
      if (!is_plain_name(name.value) || tables_.is_secret(name))
        throw Mistake({}, "its name may hold only letters, digits, dots, hyphens and underscores");
      job = instance(entry, parts_of_table(name.value));
    });
    if (problems.empty() && job) add(*std::move(job));
    if (problems.empty()) continue;
    left_out_.push_back(fmt::format("table {} has no job {}: {}.",
                                    tables_.is_secret(name) ? "(from the environment)" : quote(name.value),
                                    entry.key.shown(), problems.front().second));
  }
  tables_.set_naming(true);
  if (names.empty() && around_.patterns.empty())
    left_out_.push_back(fmt::format("the template {} makes no job, since no table matches.", entry.key.shown()));
}

std::optional<Jobs::ReadJob> Jobs::instance(const Entry& entry, const TextMap& each) {
  reader_.variables().set_each(&each);
  const std::shared_ptr<void> unset(nullptr, [this](void*) { reader_.variables().set_each(nullptr); });
  const Entry own{reader_.value_of(entry.key.node, entry.key.label), entry.value};
  const auto first = declared_.find(as_name(own.key));
  if (first == declared_.end()) return read(own);
  if (!first->second.is_instance) return std::nullopt;  // A job that is written out takes the place of the template's.
  own.key.refuse(fmt::format("{} is also that of another job of a template, at {}", own.key.shown(),
                             reader_.mistakes().describe(first->second.place)));
}

}  // namespace tablecue::config
