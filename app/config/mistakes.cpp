#include "app/config/mistakes.h"

#include <fmt/core.h>

#include "app/config/load.h"
#include "base/text.h"

namespace tablecue::config {

Place Mistakes::add_file(std::string_view name) {
  files_.push_back(has_control_character(name) ? quote(name) : valid_utf8(name));
  return {.file = static_cast<std::uint32_t>(files_.size() - 1)};
}

std::string Mistakes::describe(Place place) const {
  if (place.line == 0) return files_[place.file];
  return fmt::format("{}:{}:{}", files_[place.file], place.line, place.column);
}

void Mistakes::add(Place place, const std::string& message) {
  if (excuse_ &&
      excuse_(place, fmt::format("{}: {}{}{}", describe(place), subject_, subject_.empty() ? "" : ": ", message)))
    return;
  if (subjects_.size() == max_mistakes && !subjects_.contains({place, message})) {
    throw ConfigError(fmt::format("{}\n{}: there are more mistakes than these {}", listing(), files_[0], max_mistakes));
  }
  subjects_.try_emplace({place, message}, subject_);
}

std::vector<std::pair<Place, std::string>> Mistakes::set_aside(const std::function<void()>& step) {
  auto kept = std::exchange(subjects_, {});
  attempt(step);
  std::vector<std::pair<Place, std::string>> found;
  for (const auto& [mistake, subject] : std::exchange(subjects_, std::move(kept))) found.push_back(mistake);
  return found;
}

std::string Mistakes::suggest(std::string_view word, std::span<const std::string_view> candidates) {
  if (candidates.size() > comparisons_left_) return "";
  std::size_t comparisons = 0;
  for (const std::string_view candidate : candidates) comparisons += (word.size() + 1) * (candidate.size() + 1);
  if (comparisons > comparisons_left_) {
    comparisons_left_ -= candidates.size();
    return "";
  }
  comparisons_left_ -= comparisons;
  const auto nearest = nearest_spelling(word, candidates);
  return nearest ? fmt::format(". Did you mean {}?", quote(*nearest)) : "";
}

void Mistakes::stop(Place place, const std::string& message) {
  excuse_ = nullptr;
  add(place, message);
  throw ConfigError(listing());
}

void Mistakes::stop_if_any() const {
  if (!subjects_.empty()) throw ConfigError(listing());
}

std::string Mistakes::listing(const std::function<bool(Place)>& is_wanted) const {
  std::string lines;
  for (const auto& [mistake, subject] : subjects_) {
    if (!is_wanted(mistake.first)) continue;
    lines += fmt::format("{}{}: {}{}{}", lines.empty() ? "" : "\n", describe(mistake.first), subject,
                         subject.empty() ? "" : ": ", mistake.second);
  }
  return lines;
}

}  // namespace tablecue::config
