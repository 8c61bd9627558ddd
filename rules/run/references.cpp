#include "rules/run/references.h"

#include <algorithm>
#include <functional>
#include <optional>

#include <fmt/core.h>

#include "base/refusal.h"
#include "base/text.h"
#include "rules/calendar/series.h"
#include "rules/calendar/zone.h"

namespace tablecue {
namespace {

constexpr std::string_view table_prefix = "job.trigger.table_update.";
constexpr std::string_view parameter_prefix = "job.parameters.";
constexpr std::string_view dimension_prefix = "job.dimensions.";

// A search for a near spelling reads every candidate, so it is made among this many at most.
constexpr std::size_t max_suggestion_candidates = 1000;

// One {{job...}}, {{task...}} or {{backfill...}} in a text.
struct Reference {
  std::size_t begin{};
  std::size_t end{};
  std::string_view name{};
};

std::optional<Reference> next_reference(std::string_view text, std::size_t from) {
  for (auto close = text.find("}}", from); close != std::string_view::npos; close = text.find("}}", from)) {
    // The innermost braces count, so a reference may stand inside JSON.
    const std::string_view before = text.substr(from, close - from);
    if (const auto open = before.rfind("{{"); open != std::string_view::npos) {
      const std::string_view name = trimmed(before.substr(open + 2));
      if (name.starts_with("job.") || name.starts_with("task.") || name.starts_with("backfill."))
        return Reference{from + open, close + 2, name};
    }
    from = close + 2;
  }
  return std::nullopt;
}

template <class Source>
struct Field {
  std::string name{};
  std::function<std::string(const Source&)> value{};
};

auto day_of(WallTime time) { return std::chrono::floor<std::chrono::days>(time); }
auto date_of(WallTime time) { return std::chrono::year_month_day{day_of(time)}; }
auto clock_of(WallTime time) { return std::chrono::hh_mm_ss{time - day_of(time)}; }
unsigned weekday_of(WallTime time) { return std::chrono::weekday{day_of(time)}.iso_encoding(); }

struct LocalTime {
  WallTime utc{};
  Duration offset{};

  WallTime local() const { return utc + offset; }
};

std::optional<LocalTime> in_zone(std::optional<WallTime> time, const std::string& zone = {}) {
  if (!time) return std::nullopt;
  return LocalTime{*time, zone.empty() || !is_time_zone(zone) ? Duration::zero() : offset_at(*time, zone)};
}

std::string iso_datetime_of(LocalTime time) {
  std::string text = format_time(time.local());
  if (time.offset == Duration::zero()) return text;
  const std::chrono::hh_mm_ss offset(time.offset);
  text.pop_back();
  return fmt::format("{}{}{:02}:{:02}", text, offset.is_negative() ? '-' : '+', offset.hours().count(),
                     offset.minutes().count());
}

// Adds PREFIX.iso_date and its like. They give empty text where `time_of` gives no time.
template <class Source, class TimeOf>
void add_time_fields(std::vector<Field<Source>>& fields, std::string_view prefix, TimeOf time_of) {
  const auto add = [&](std::string_view argument, std::string (*format)(LocalTime)) {
    fields.push_back({fmt::format("{}.{}", prefix, argument), [=](const Source& source) {
                        const std::optional<LocalTime> time = time_of(source);
                        return time ? format(*time) : std::string();
                      }});
  };
  add("iso_datetime", iso_datetime_of);
  add("iso_date", [](LocalTime time) {
    const std::string text = format_time(time.local());
    return text.substr(0, text.find('T'));
  });
  add("year", [](LocalTime time) { return std::to_string(static_cast<int>(date_of(time.local()).year())); });
  add("month", [](LocalTime time) { return std::to_string(static_cast<unsigned>(date_of(time.local()).month())); });
  add("day", [](LocalTime time) { return std::to_string(static_cast<unsigned>(date_of(time.local()).day())); });
  add("hour", [](LocalTime time) { return std::to_string(clock_of(time.local()).hours().count()); });
  add("minute", [](LocalTime time) { return std::to_string(clock_of(time.local()).minutes().count()); });
  add("second", [](LocalTime time) { return std::to_string(clock_of(time.local()).seconds().count()); });
  add("timestamp_ms", [](LocalTime time) {
    return std::to_string(std::chrono::floor<std::chrono::milliseconds>(time.utc.time_since_epoch()).count());
  });
  add("iso_weekday", [](LocalTime time) { return std::to_string(weekday_of(time.local())); });
  add("is_weekday", [](LocalTime time) { return std::string(weekday_of(time.local()) <= 5 ? "true" : "false"); });
}

std::optional<LocalTime> end_of_window(const Run& run, WallTime Window::* end) {
  return run.window ? in_zone((*run.window).*end, run.spec ? run.spec->time_zone : "") : std::nullopt;
}

std::string watched_location(const Run& run) { return run.spec ? run.spec->file_arrival : ""; }

std::string trigger_type(const Run& run) {
  if (run.cause == Cause::schedule || run.cause == Cause::deadline) return "periodic";
  if (run.cause != Cause::table_update && run.cause != Cause::late_data) return "one_time";
  return watched_location(run).empty() ? "table" : "file_arrival";
}

// Every reference with a fixed name.
const std::vector<Field<Run>>& run_fields() {
  static const auto all = [] {
    const auto job_name = [](const Run& run) { return run.job; };
    const auto run_key = [](const Run& run) { return run.key.value; };
    std::vector<Field<Run>> fields{
        {"job.id", [](const Run& run) { return std::to_string(run.job_id.value); }},
        {"job.name", job_name},
        {"job.run_id", run_key},
        {"job.repair_count", [](const Run& run) { return std::to_string(run.attempt - 1); }},
        {"job.partition", [](const Run& run) { return run.partition.value_or(""); }},
        {"job.window.start", [](const Run& run) { return run.window ? format_time(run.window->start) : ""; }},
        {"job.window.end", [](const Run& run) { return run.window ? format_time(run.window->end) : ""; }},
        {"job.scheduled_at", [](const Run& run) { return run.scheduled_at ? format_time(*run.scheduled_at) : ""; }},
        {"job.trigger.type", trigger_type},
        {"job.trigger.file_arrival.location", watched_location},
        {"job.trigger.table_update.updated_tables", updated_tables_json},
        {"task.name", job_name},
        {"task.run_id", run_key},
        {"task.execution_count", [](const Run& run) { return std::to_string(run.attempt); }}};
    add_time_fields(fields, "job.trigger.time", [](const Run& run) { return in_zone(run.created_at); });
    add_time_fields(fields, "backfill",
                    [](const Run& run) { return run.window ? in_zone(run.window->start) : std::nullopt; });
    add_time_fields(fields, "job.scheduled_at",
                    [](const Run& run) { return in_zone(run.scheduled_at, run.tick_zone); });
    add_time_fields(fields, "job.window.start", [](const Run& run) { return end_of_window(run, &Window::start); });
    add_time_fields(fields, "job.window.end", [](const Run& run) { return end_of_window(run, &Window::end); });
    add_time_fields(fields, "job.start_time",
                    [](const Run& run) { return in_zone(run.admitted_at.value_or(run.created_at)); });
    return fields;
  }();
  return all;
}

struct RangeOfRun : Range {
  std::string zone{};
};

// What may follow a table's name.
const std::vector<Field<RangeOfRun>>& range_fields() {
  static const auto all = [] {
    std::vector<Field<RangeOfRun>> fields{
        {"version", [](const Range& range) { return range.numbered() ? std::to_string(range.to.version.value) : ""; }},
        {"from_version",
         [](const Range& range) { return range.numbered() ? std::to_string(range.from.version.value) : ""; }},
        {"value", [](const Range& range) { return range.has_values ? probed_value(range.to.id).value_or("") : ""; }},
        {"from_value",
         [](const Range& range) { return range.has_values ? probed_value(range.from.id).value_or("") : ""; }},
        {"snapshot_id", [](const Range& range) { return range.has_snapshots ? snapshot_of(range.to.id) : ""; }},
        {"from_snapshot_id", [](const Range& range) { return range.has_snapshots ? snapshot_of(range.from.id) : ""; }}};
    add_time_fields(fields, "commit_timestamp", [](const Range& range) { return in_zone(range.commit_timestamp); });
    for (const auto& [name, end] : {std::pair("window.start", &Window::start), {"window.end", &Window::end}}) {
      const auto time_of = [end = end](const Range& range) {
        return range.window ? std::optional((*range.window).*end) : std::nullopt;
      };
      fields.push_back({name, [=](const Range& range) { return range.window ? format_time(*time_of(range)) : ""; }});
      add_time_fields(fields, name, [=](const RangeOfRun& range) { return in_zone(time_of(range), range.zone); });
    }
    return fields;
  }();
  return all;
}

const Field<Run>* find_run_field(std::string_view name) {
  const auto found = std::ranges::find(run_fields(), name, &Field<Run>::name);
  return found == run_fields().end() ? nullptr : &*found;
}

struct TableReference {
  std::optional<TableName> table{};  // Absent where the name is left out.
  const Field<RangeOfRun>* field{};
};

// Reads from the end, since a bare table name has any number of dots.
std::optional<TableReference> parse_table_reference(std::string_view name) {
  if (!name.starts_with(table_prefix)) return std::nullopt;
  name.remove_prefix(table_prefix.size());
  for (const Field<RangeOfRun>& field : range_fields()) {
    if (!name.ends_with(field.name)) continue;
    const std::string_view table = name.substr(0, name.size() - field.name.size());
    if (table.empty()) return TableReference{std::nullopt, &field};
    if (!table.ends_with('.')) continue;
    try {
      return TableReference{parse_table_name(table.substr(0, table.size() - 1)), &field};
    } catch (const Refusal&) {
      return std::nullopt;
    }
  }
  return std::nullopt;
}

std::optional<std::string> parse_parameter_reference(std::string_view name) {
  if (!name.starts_with(parameter_prefix)) return std::nullopt;
  std::string parameter(name.substr(parameter_prefix.size()));
  std::erase(parameter, '`');
  return parameter;
}

std::string suggestion(std::string_view word, std::span<const std::string_view> candidates) {
  if (candidates.size() > max_suggestion_candidates) return "";
  const auto nearest = nearest_spelling(word, candidates);
  return nearest ? fmt::format(". Did you mean {}?", quote(*nearest)) : "";
}

std::optional<std::string> table_problem(const TableReference& reference, std::span<const TableName> tables) {
  if (!reference.table) {
    if (tables.size() == 1) return std::nullopt;
    return fmt::format("must name a table, since the job has {}. Write {}`TABLE`.{}", tables.size(), table_prefix,
                       reference.field->name);
  }
  if (std::ranges::find(tables, *reference.table) != tables.end()) return std::nullopt;
  std::vector<std::string_view> names;
  for (const TableName& table : tables) names.emplace_back(table.value);
  return "names no table that the job watches (for a view, name a table under it)" +
         suggestion(reference.table->value, names);
}

std::optional<std::string> parameter_problem(const std::string& name, const TextMap* parameters) {
  if (parameters == nullptr) return "stands in a parameter, which cannot name another";
  if (parameters->contains(name)) return std::nullopt;
  std::vector<std::string_view> names;
  for (const auto& [known, value] : *parameters) names.emplace_back(known);
  return "names no parameter of the job" + suggestion(name, names);
}

std::string unknown_name_problem(std::string_view name) {
  // What stands before a misspelt field of a table is kept as it is written.
  const std::string_view stem = name.substr(0, std::min(name.rfind(".commit_t"), name.rfind('.')) + 1);
  std::vector<std::string> spellings;
  for (const auto& field : run_fields()) spellings.push_back(field.name);
  for (const auto& field : range_fields()) {
    spellings.push_back(fmt::format("{}{}", stem.starts_with(table_prefix) ? stem : table_prefix, field.name));
  }
  const std::vector<std::string_view> names(spellings.begin(), spellings.end());
  return "is not a known reference" + (name.size() > max_name_bytes ? "" : suggestion(name, names));
}

std::optional<std::string> problem_of(std::string_view name, const ReferenceScope& scope) {
  if (find_run_field(name) != nullptr) return std::nullopt;
  if (const auto table = parse_table_reference(name))
    return scope.may_have_other_tables ? std::nullopt : table_problem(*table, scope.tables);
  if (name.starts_with(dimension_prefix)) {
    if (std::ranges::count(scope.dimensions, ascii_lower(name.substr(dimension_prefix.size()))) > 0)
      return std::nullopt;
    return "names no dimension of the job's partition_by";
  }
  if (const auto parameter = parse_parameter_reference(name)) return parameter_problem(*parameter, scope.parameters);
  return unknown_name_problem(name);
}

// Nothing for a name that is no reference.
std::optional<std::string> value_of(std::string_view name, const Run& run) {
  if (const auto* field = find_run_field(name)) return field->value(run);
  if (const auto reference = parse_table_reference(name)) {
    if (!reference->table && run.tables.size() != 1) return "";
    const auto found = reference->table ? run.tables.find(*reference->table) : run.tables.begin();
    return found == run.tables.end() ? ""
                                     : reference->field->value({found->second, run.spec ? run.spec->time_zone : ""});
  }
  if (name.starts_with(dimension_prefix))
    return dimensions_of(run.series)[ascii_lower(name.substr(dimension_prefix.size()))];
  if (const auto parameter = parse_parameter_reference(name)) {
    const auto found = run.parameters.find(*parameter);
    return found == run.parameters.end() ? "" : found->second;
  }
  return std::nullopt;
}

void append_escaped(std::string& result, std::string_view value, Landing landing) {
  for (const char& byte : value) {
    const std::string_view character(&byte, 1);
    if (landing == Landing::json_string && (byte == '"' || byte == '\\' || has_control_character(character))) {
      result += fmt::format("\\u{:04x}", static_cast<unsigned char>(byte));
      continue;
    }
    const bool is_unsafe = landing == Landing::url || (landing == Landing::header && has_control_character(character));
    result += is_unsafe ? percent_encode(character) : character;
  }
}

// Encodes the segment that a value at this offset is part of, if that has become "." or "..". The launcher sends no URL
// with such a segment, and this is how it tells one from a step that the job's author wrote.
void encode_dot_segment(std::string& url, std::size_t offset) {
  const std::size_t begin = std::string_view(url).substr(0, offset).rfind('/') + 1;
  const std::string segment = url.substr(begin, url.find_first_of("/?#;", begin) - begin);
  if (offset > begin + segment.size() || url.find_first_of("?#") < begin) return;
  if (segment == "." || segment == "..") url.replace(begin, segment.size(), segment == "." ? "%2E" : "%2E%2E");
}

}  // namespace

std::vector<std::string> check_references(std::string_view text, const ReferenceScope& scope) {
  std::vector<std::string> problems;
  for (auto found = next_reference(text, 0); found; found = next_reference(text, found->end)) {
    if (const auto problem = problem_of(found->name, scope)) {
      problems.push_back(quote(text.substr(found->begin, found->end - found->begin)) + " " + *problem);
    }
  }
  return problems;
}

bool has_reference(std::string_view text, std::string_view prefix) {
  for (auto found = next_reference(text, 0); found; found = next_reference(text, found->end)) {
    if (found->name.starts_with(prefix)) return true;
  }
  return false;
}

std::string expand_references(std::string_view text, const Run& run, Landing landing) {
  std::string result;
  std::size_t copied = 0;
  std::vector<std::size_t> url_values;  // Where each begins.
  for (auto found = next_reference(text, 0); found; found = next_reference(text, found->end)) {
    const auto value = value_of(found->name, run);
    if (!value) continue;
    result += text.substr(copied, found->begin - copied);
    if (landing == Landing::url) url_values.push_back(result.size());
    append_escaped(result, *value, landing);
    copied = found->end;
  }
  result += text.substr(copied);
  for (auto at = url_values.rbegin(); at != url_values.rend(); ++at) encode_dot_segment(result, *at);
  return result;
}

Target expand_references(const Target& target, const Run& run) {
  Target expanded = target;
  if (auto* command = std::get_if<CommandTarget>(&expanded)) {
    for (std::string& argument : command->arguments) argument = expand_references(argument, run, Landing::plain);
    for (auto& [name, value] : command->env) value = expand_references(value, run, Landing::plain);
  } else if (auto* engine = std::get_if<EngineTarget>(&expanded)) {
    engine->spec = expand_references(engine->spec, run, Landing::json_string);
  } else {
    auto& http = std::get<HttpTarget>(expanded);
    http.url = expand_references(http.url, run, Landing::url);
    for (auto& [name, value] : http.headers) value = expand_references(value, run, Landing::header);
  }
  return expanded;
}

std::string updated_tables_json(const Run& run) {
  std::string json = "[";
  for (const TableName& table : run.updated_tables()) {
    json += json.size() == 1 ? "\"" : ",\"";
    // A table's name holds no control character.
    for (const char byte : valid_utf8(table.value)) {
      if (byte == '"' || byte == '\\') json += '\\';
      json += byte;
    }
    json += '"';
  }
  return json + "]";
}

}  // namespace tablecue
