#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tablecue::config {

// Reading stops when there are more mistakes than this.
constexpr std::size_t max_mistakes = 100;

// Lines and columns count from 1. Line 0 stands for the whole file.
struct Place {
  std::uint32_t file{};
  std::uint32_t line{};
  std::uint32_t column{};

  auto operator<=>(const Place&) const = default;
};

// Gives up on one value. Mistakes::attempt records it, and reading goes on with the next.
class Mistake : public std::runtime_error {
 public:
  Mistake(Place place, const std::string& message) : std::runtime_error(message), place_(place) {}

  Place place() const { return place_; }

 private:
  Place place_;
};

// Gathers all that is wrong with one configuration.
class Mistakes {
 public:
  // Returns the place that stands for the whole of the new file.
  Place add_file(std::string_view name);

  // "file:line:column".
  std::string describe(Place place) const;

  // What the mistakes that follow are about, such as `job "revenue"`; or empty.
  void set_subject(std::string subject) { subject_ = std::move(subject); }

  const std::string& subject() const { return subject_; }

  // From here on, a mistake is not kept if this returns true for its place and its line in the listing.
  void excuse_with(std::function<bool(Place, const std::string&)> excuse) { excuse_ = std::move(excuse); }

  // A mistake that aliases or variables repeat is kept once. Throws ConfigError past max_mistakes.
  void add(Place place, const std::string& message);

  // False if `step` threw a Mistake.
  template <class Step>
  bool attempt(const Step& step) {
    try {
      step();
      return true;
    } catch (const Mistake& mistake) {
      add(mistake.place(), mistake.what());
      return false;
    }
  }

  // Gives the mistakes of `step`, and does not keep them.
  std::vector<std::pair<Place, std::string>> set_aside(const std::function<void()>& step);

  // `. Did you mean "x"?`, or empty. All searches share one budget, so many mistakes among many names stay cheap.
  std::string suggest(std::string_view word, std::span<const std::string_view> candidates);

  // These throw ConfigError with all that is gathered.
  [[noreturn]] void stop(Place place, const std::string& message);
  void stop_if_any() const;

  // One a line.
  std::string listing(const std::function<bool(Place)>& is_wanted = [](Place) { return true; }) const;

 private:
  std::vector<std::string> files_;
  std::string subject_;
  std::function<bool(Place, const std::string&)> excuse_;
  std::map<std::pair<Place, std::string>, std::string> subjects_;  // By place and message.
  std::size_t comparisons_left_{200'000'000};                      // Of one byte with another.
};

}  // namespace tablecue::config
