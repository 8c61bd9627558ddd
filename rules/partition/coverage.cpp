#include "rules/partition/coverage.h"

#include "base/seams.h"
#include "base/text.h"

namespace tablecue {
namespace {

using Span = VersionSet::Span;
using std::chrono::seconds;

// Each combination of the values under `all`, or one that is empty.
std::vector<std::string> members_of(const PartitionColumns& columns) {
  std::vector<std::string> members{""};
  for (const auto& [column, values] : columns.all) {
    for (const std::string& before : std::exchange(members, {})) {
      for (const std::string& value : values) add_segment(members.emplace_back(before), column, percent_encode(value));
    }
  }
  return members;
}

Window window_needed(const PartitionSpec& spec, const PartitionColumns& columns, const Window& window) {
  Window needed = window_read(spec, columns, window);
  if (spec.start) needed.start = std::max(needed.start, std::min(*spec.start, window.start));
  return needed;
}

// One table's share of one dated partition, in seconds from the start of that.
class Coverage {
 public:
  Coverage(const PartitionSpec& spec, const TableName& table, const Partition& partition)
      : columns(spec.columns_of(table)),
        spec_(spec),
        window_(*partition.window),
        needed_(span_of(window_needed(spec, columns, window_))) {}

  const PartitionColumns& columns;

  Span span_of(const Window& part) const {
    const auto second_at = [&](WallTime time) { return std::chrono::floor<seconds>(time - window_.start).count(); };
    return {Version{second_at(part.start)}, Version{second_at(part.end) - 1}};
  }

  bool add(Slice& slice, const std::string& member, Span span) const {
    if (slice.is_whole && slice.seconds.spans.empty()) slice.seconds.insert(span_of(window_));
    if (covers(slice.seconds, span) || (!member.empty() && !is_wanted(member))) return false;
    VersionSet& own = member.empty() ? slice.seconds : slice.members[member];
    const bool is_new = !covers(own, span);
    own.insert(span);
    return is_new;
  }

  // True if it has become whole.
  bool conclude(Slice& slice) const {
    const auto is_in = [&](const std::string& member) { return covers(seconds_of(slice, member), needed_); };
    const bool was_whole = slice.is_whole;
    // Until each has come, none need be looked at.
    std::size_t member_count = 1;
    for (const auto& [column, values] : columns.all) member_count *= values.size();
    slice.is_whole = covers(slice.seconds, needed_) ||
                     (slice.members.size() >= member_count && std::ranges::all_of(members_of(columns), is_in));
    if (TC_PLANTED("all-needs-only-one-value") && !slice.members.empty()) slice.is_whole = true;
    if (TC_PLANTED("offset-window-whole-too-early") && slice.seconds.contains(Version{0})) slice.is_whole = true;
    if (!slice.is_whole) return false;
    slice.members.clear();
    slice.seconds.insert(needed_);
    if (!columns.has_offsets()) slice.seconds = {};
    return !was_whole;
  }

  std::vector<Missing::Gap> gaps(const Slice& slice) const {
    constexpr std::size_t max_gaps = 5;
    std::vector<Missing::Gap> gaps;
    for (const std::string& member : members_of(columns)) {
      const VersionSet present = seconds_of(slice, member);
      if (present.spans.empty() && !member.empty()) gaps.push_back({"all of " + member, "all of " + member});
      std::int64_t from = needed_.first.value;
      const auto add_gap = [&](std::int64_t end) {
        end = std::min(end, needed_.last.value + 1);
        if (from < end) gaps.push_back(gap_of(member, {window_.start + seconds(from), window_.start + seconds(end)}));
      };
      for (const Span& span : present.spans) {
        add_gap(span.first.value);
        from = std::max(from, span.last.value + 1);
      }
      if (!present.spans.empty()) add_gap(needed_.last.value + 1);
      if (gaps.size() >= max_gaps) break;
    }
    gaps.resize(std::min(gaps.size(), max_gaps));
    return gaps;
  }

 private:
  static bool covers(const VersionSet& set, Span span) {
    const auto found = std::ranges::lower_bound(set.spans, span.last, {}, &Span::last);
    return span.last < span.first || (found != set.spans.end() && found->first <= span.first);
  }

  static VersionSet seconds_of(const Slice& slice, const std::string& member) {
    VersionSet present = slice.members.contains(member) ? slice.members.at(member) : VersionSet{};
    for (const Span& span : slice.seconds.spans) present.insert(span);
    return present;
  }

  bool is_wanted(const std::string& member) const {
    return std::ranges::all_of(dimensions_of(member), [&](const auto& item) {
      return columns.all.contains(item.first) && std::ranges::binary_search(columns.all.at(item.first), item.second);
    });
  }

  Missing::Gap gap_of(const std::string& member, const Window& gap) const {
    const Period own = period_of(window_);
    Period period = columns.needs_any ? own : std::min(own, period_held(columns).value_or(own));
    const auto fits = [&](WallTime time) { return partition_at(spec_, period, time).window->start == time; };
    // A table whose values tell their own period, or whose weeks straddle the months.
    while (period != Period::hour && !(fits(gap.start) && fits(gap.end)))
      period = period > Period::day ? Period::day : Period::hour;
    const std::string suffix = member.empty() ? "" : " of " + member;
    const std::string first = partition_at(spec_, period, gap.start).name;
    const std::string last = partition_at(spec_, period, std::max(gap.start, gap.end - std::chrono::hours(1))).name;
    return {first == last ? first + suffix : first, last + suffix};
  }

  const PartitionSpec& spec_;
  Window window_;
  Span needed_;
};

}  // namespace

bool add_part(const PartitionSpec& spec, const TableName& table, const Placement& placement, Slice& slice) {
  const PartitionColumns& columns = spec.columns_of(table);
  if (slice.is_whole && !columns.has_offsets()) return false;
  const bool is_all = !placement.part && placement.member.empty() && !columns.has_offsets();
  if (is_all || !placement.partition.window || TC_PLANTED("day-whole-at-its-first-hour"))
    return !std::exchange(slice.is_whole, true);
  const Coverage coverage(spec, table, placement.partition);
  const Span span = coverage.span_of(placement.part.value_or(*placement.partition.window));
  const bool is_new = coverage.add(slice, placement.member, span);
  return coverage.conclude(slice) || is_new;
}

bool add_shared(const PartitionSpec& spec, const TableName& table, const Partition& partition, const Slice& shared,
                Slice& slice) {
  const Coverage coverage(spec, table, partition);
  bool is_new = false;
  if (shared.is_whole && shared.seconds.spans.empty())
    is_new = coverage.add(slice, "", coverage.span_of(*partition.window));
  for (const Span& span : shared.seconds.spans) is_new = coverage.add(slice, "", span) || is_new;
  for (const auto& [member, present] : shared.members) {
    for (const Span& span : present.spans) is_new = coverage.add(slice, member, span) || is_new;
  }
  return coverage.conclude(slice) || is_new;
}

bool needs_nothing(const PartitionSpec& spec, const PartitionColumns& table, const Window& window) {
  const Window needed = window_needed(spec, table, window);
  return needed.start >= needed.end;
}

std::vector<Missing::Gap> gaps_in(const PartitionSpec& spec, const TableName& table, const Partition& partition,
                                  const Slice* slice) {
  if (slice == nullptr || slice->is_whole || !partition.window) return {};
  return Coverage(spec, table, partition).gaps(*slice);
}

}  // namespace tablecue
