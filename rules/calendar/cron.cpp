#include "rules/calendar/cron.h"

#include <array>
#include <chrono>
#include <functional>
#include <map>

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <fmt/format.h>

#include "base/refusal.h"
#include "base/text.h"

namespace tablecue {
namespace {

using Words = std::vector<std::string>;

Words words_between(std::string_view text, const char* separators, bool are_repeatable) {
  Words words;
  boost::split(words, text, boost::is_any_of(separators),
               are_repeatable ? boost::token_compress_on : boost::token_compress_off);
  return words;
}

// Reads one field: a list of values, ranges and steps.
class CronField {
 public:
  using Take = std::function<void(int)>;

  // `names` stand for the values from `low` on. A range may wrap around after `cycle` of them.
  CronField(std::string_view label, std::string text, int low, int high, Words names = {}, int cycle = 0)
      : label_(label),
        text_(std::move(text)),
        low_(low),
        high_(high),
        cycle_(cycle > 0 ? cycle : high - low + 1),
        names_(std::move(names)) {}

  bool is_any() const { return text_ == "*" || text_ == "?"; }
  Words items() const { return words_between(ascii_lower(text_), ",", false); }

  void read(const Take& take) const {
    for (const std::string& item : items()) read_item(item, take);
  }

  void read_item(std::string_view item, const Take& take) const {
    const std::size_t slash = item.find('/');
    const std::string_view range = item.substr(0, slash);
    const int step = slash == std::string_view::npos ? 1 : number(item.substr(slash + 1), 1, cycle_, "a step");
    const std::size_t dash = range.find('-');
    const int first = range == "*" ? low_ : value(range.substr(0, dash));
    int last = range == "*" || slash != std::string_view::npos ? low_ + cycle_ - 1 : first;
    if (dash != std::string_view::npos) last = value(range.substr(dash + 1));
    if (last < first) last += cycle_;
    for (int at = first; at <= last; at += step) take(low_ + ((at - low_) % cycle_));
  }

  int value(std::string_view word) const {
    for (std::size_t index = 0; index < names_.size(); ++index) {
      if (word.size() >= 3 && names_[index].starts_with(word)) return low_ + static_cast<int>(index);
    }
    return number(word, low_, high_, names_.empty() ? "a value" : "a value is a name or");
  }

  int number(std::string_view word, int low, int high, std::string_view what) const {
    const auto found = to_number(word);
    if (found >= low && found <= high) return static_cast<int>(*found);
    refuse(fmt::format("{}{} from {} to {}, not {}", what, what.ends_with(" or") ? "" : " is", low, high, quote(word)));
  }

  [[noreturn]] void refuse(std::string_view problem) const {
    throw bad_input("Its {} field is {}, but {}", label_, quote(text_), problem);
  }

 private:
  std::string_view label_;
  std::string text_;
  int low_;
  int high_;
  int cycle_;
  Words names_;
};

void read_days(const CronField& field, Cron& cron) {
  for (const std::string_view item : field.is_any() ? Words{} : field.items()) {
    if (item == "lw") {
      cron.nearest_workdays.set(0);
    } else if (item == "l" || item.starts_with("l-")) {
      cron.days_before_last.set(item == "l" ? 0 : field.number(item.substr(2), 0, 30, "what follows L-"));
    } else if (item.ends_with('w')) {
      cron.nearest_workdays.set(field.value(item.substr(0, item.size() - 1)));
    } else {
      field.read_item(item, [&](int day) { cron.days.set(day); });
    }
  }
}

void read_weekdays(const CronField& field, int sunday, Cron& cron) {
  const auto weekday = [&](std::string_view word) { return (field.value(word) - sunday) % 7; };
  for (const std::string_view item : field.is_any() ? Words{} : field.items()) {
    if (const std::size_t sign = item.find('#'); sign != std::string_view::npos) {
      cron.nth_weekdays.set((7 * field.number(item.substr(sign + 1), 1, 5, "what follows #")) +
                            weekday(item.substr(0, sign)));
    } else if (item == "l") {
      cron.weekdays.set(6);
    } else if (item.ends_with('l')) {
      cron.nth_weekdays.set(weekday(item.substr(0, item.size() - 1)));
    } else {
      field.read_item(item, [&](int day) { cron.weekdays.set(day - sunday); });
    }
  }
}

// With the seconds in front.
Words fields_of_cron(std::string_view text, Cron::Dialect dialect) {
  static const std::map<std::string, std::string_view> shorthands{
      {"@hourly", "0 * * * *"},  {"@daily", "0 0 * * *"},  {"@midnight", "0 0 * * *"}, {"@weekly", "0 0 * * 0"},
      {"@monthly", "0 0 1 * *"}, {"@yearly", "0 0 1 1 *"}, {"@annually", "0 0 1 1 *"}};
  const bool is_quartz = dialect == Cron::Dialect::quartz;
  text = trimmed(text);
  if (!is_quartz && text.starts_with('@')) {
    const auto found = shorthands.find(ascii_lower(text));
    if (found == shorthands.end()) throw bad_input("Write @hourly, @daily, @weekly, @monthly or @yearly");
    text = found->second;
  }
  Words fields = words_between(text, " \t", true);
  const std::size_t count = fields.size();
  if (is_quartz ? count != 6 && count != 7 : count != 5) {
    throw bad_input("It has {} field{}, and needs {}minute, hour, day of month, month and day of week{}", count,
                    count == 1 ? "" : "s", is_quartz ? "second, " : "",
                    is_quartz   ? ", with or without a year"
                    : count > 5 ? ". For seconds, use quartz_cron_expression"
                                : "");
  }
  if (!is_quartz) fields.insert(fields.begin(), "0");
  return fields;
}

}  // namespace

bool Cron::has_day(int year, int month, int day) const {
  if (!months[month] || !(years.empty() || years.contains(year))) return false;
  const std::chrono::year_month of = std::chrono::year(year) / month;
  const int last = static_cast<int>(static_cast<unsigned>((of / std::chrono::last).day()));
  const auto weekday_of = [&](int at) { return std::chrono::weekday(std::chrono::sys_days(of / at)).c_encoding(); };
  // It never leaves the month.
  const auto workday_nearest = [&](int at) {
    if (weekday_of(at) == 6) return at == 1 ? 3 : at - 1;
    return weekday_of(at) != 0 ? at : at == last ? at - 2 : at + 1;
  };
  for (int at = 0; at <= last && nearest_workdays.any(); ++at) {
    if (nearest_workdays[at] && workday_nearest(at == 0 ? last : at) == day) return true;
  }
  const unsigned weekday = weekday_of(day);
  if (days[day] || days_before_last[last - day] || weekdays[weekday]) return true;
  if (nth_weekdays[(7 * ((day + 6) / 7)) + weekday] || (day + 7 > last && nth_weekdays[weekday])) return true;
  return days.none() && days_before_last.none() && nearest_workdays.none() && weekdays.none() && nth_weekdays.none();
}

Cron parse_cron(std::string_view text, Cron::Dialect dialect) {
  const bool is_quartz = dialect == Cron::Dialect::quartz;
  const Words fields = fields_of_cron(text, dialect);
  Cron cron;
  CronField("second", fields[0], 0, 59).read([&](int second) { cron.seconds.set(second); });
  CronField("minute", fields[1], 0, 59).read([&](int minute) { cron.minutes.set(minute); });
  CronField("hour", fields[2], 0, 23).read([&](int hour) { cron.hours.set(hour); });
  const CronField days("day of month", fields[3], 1, 31);
  read_days(days, cron);
  CronField("month", fields[4], 1, 12,
            {"january", "february", "march", "april", "may", "june", "july", "august", "september", "october",
             "november", "december"})
      .read([&](int month) { cron.months.set(month); });
  const int sunday = is_quartz ? 1 : 0;
  const CronField weekdays("day of week", fields[5], sunday, 7,
                           {"sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"}, 7);
  read_weekdays(weekdays, sunday, cron);
  if (is_quartz && !days.is_any() && !weekdays.is_any())
    weekdays.refuse("Quartz needs a ? in one of the two fields of days");
  if (fields.size() > 6 && fields[6] != "*") {
    CronField("year", fields[6], 1970, 2199).read([&](int year) { cron.years.insert(year); });
  }
  return cron;
}

}  // namespace tablecue
