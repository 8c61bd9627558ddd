// A job's partitions: as a list, as a calendar, and what one of them waits for.

#include "base/text.h"
#include "connectors/documents/why.h"
#include "http/api/arguments.h"
#include "http/api/job_access.h"
#include "http/api/replies.h"
#include "rules/calendar/calendar.h"
#include "rules/calendar/long_names.h"
#include "rules/run/selection.h"
#include "storage/queries/calendar_page.h"

namespace tablecue::routes {
namespace {

json::value time_or_null(const std::optional<WallTime>& time) {
  return time ? json::value(format_time(*time)) : json::value();
}

// What tells it from the others of its row: "05" or "05:30" in the job's zone, "31", "W03", "Q1".
std::string label_in_row(const PartitionSpec& spec, Period period, WallTime start) {
  if (period == Period::hour) {
    const std::string local = format_time(start + offset_at(start, spec.time_zone)).substr(11, 5);
    return local.ends_with(":00") ? local.substr(0, 2) : local;
  }
  std::string name = partition_at(spec, period, start).name;
  if (!name.starts_with(partition_at(spec, Period::year, start).name)) return name;  // The next year's first week.
  return name.substr(period == Period::day ? 8 : period == Period::year ? 0 : 5);
}

json::object cell_document(const PartitionSpec& spec, Period period, const CalendarCell& cell) {
  constexpr std::array absences{"before", "missing", "future"};
  PartitionState unseen;
  unseen.partition = cell.partition;
  json::object object = to_json(cell.state ? *cell.state : unseen);
  if (!cell.state) object["state"] = absences.at(static_cast<std::size_t>(cell.absence));
  object["label"] = label_in_row(spec, period, cell.partition.window->start);
  return object;
}

// Hours that are written in a zone are shown in that, unless the job names another.
std::optional<PartitionSpec> spec_to_show(const PartitionSpec* own) {
  if (own == nullptr) return std::nullopt;
  PartitionSpec spec = *own;
  if (spec.time_zone == "UTC" && period_of(spec) == Period::hour) spec.time_zone = spec.columns.hour_zone;
  return spec;
}

// A date is one in the job's zone.
std::optional<WallTime> until_in(const Request& request, const PartitionSpec& spec) {
  const std::string text = query_text(request, "until");
  if (text.empty()) return std::nullopt;
  auto time = read_time(text);
  if (const auto noon = time ? std::nullopt : read_time(text + "T12:00:00Z"))
    time = *noon - offset_at(*noon, spec.time_zone);
  if (time >= WallTime{}) return time;
  throw bad_input("until is {}. Give a date from 1970 on, such as 2026-01-31, or a time.", quote(text));
}

}  // namespace

void list_partitions(Call& call) {
  in_background(call, [](Call& call) {
    const JobId job = call.services.scheduler.id_of(call.subject());
    const auto spec = call.services.scheduler.partition_by_of(job);
    const auto end_named = [&](const std::string& which) {
      const std::string text = query_text(call.request, which);
      return text.empty() || !spec ? Partition{text} : read_end(*spec, which, text, period_of(*spec).has_value());
    };
    // Their names do not sort as the dates that an operator gives.
    const bool goes_by_window = spec && (!spec->columns.dimensions.empty() || has_long_names(period_of(*spec)));
    const PartitionRange range{end_named("from"), end_named("to"), goes_by_window};
    call.respond(page_response(
        "partitions", tablecue::list_partitions(call.services.reader, job, range, page_request(call.request))));
  });
}

void get_calendar(Call& call) {
  in_background(call, [](Call& call) {
    const JobId job = call.services.scheduler.id_of(call.subject());
    const auto spec = spec_to_show(call.services.scheduler.partition_by_of(job).get());
    const CalendarPage page =
        !spec ? CalendarPage{}
              : calendar_page(call.services.reader, job, *spec,
                              {call.services.clock.now().wall, until_in(call.request, *spec), search_in(call.request)});
    json::object object;
    object["period"] = page.period ? json::value(name_of(*page.period)) : json::value();
    object["time_zone"] = spec ? json::value(spec->time_zone) : json::value();
    json::array rows;
    for (const CalendarRow& row : page.rows) {
      json::array cells;
      for (const CalendarCell& cell : row.cells) cells.emplace_back(cell_document(*spec, *page.period, cell));
      rows.emplace_back(json::object{{"title", row.title}, {"cells", std::move(cells)}});
    }
    object["rows"] = std::move(rows);
    json::array& others = object["others"].emplace_array();
    for (const PartitionState& state : page.others) others.emplace_back(to_json(state));
    object["others_left_out"] = page.others_left_out;
    object["series_left_out"] = page.series_left_out;
    object["earlier"] = time_or_null(page.earlier);
    object["later"] = time_or_null(page.later);
    object["newest_seen"] = time_or_null(page.newest_seen);
    call.respond(json_response(object));
  });
}

void get_wait(Call& call) {
  in_background(call, [](Call& call) {
    const std::string partition = query_text(call.request, "partition");
    const auto since = waiting_since(call.services.reader, call.services.scheduler.id_of(call.subject()), partition);
    const auto show = [grant = call.grant, since](JobStatus& job) {
      const std::string why = why_it_waits(as_seen_by(grant, std::move(job)));
      return json_response({{"why", why.empty() ? json::value() : json::value(why)}, {"since", time_or_null(since)}});
    };
    call.services.scheduler.describe_job(call.subject(), {reply_with<JobStatus>(call, show), partition});
  });
}

}  // namespace tablecue::routes
