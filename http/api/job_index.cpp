#include "http/api/job_index.h"

#include <algorithm>
#include <mutex>
#include <numeric>

#include "base/refusal.h"
#include "base/text.h"

namespace tablecue {
namespace {

std::uint8_t code_of(JobState state) { return static_cast<std::uint8_t>(state); }

// A list is one group of jobs after another, each in order of name. Without by_worst there is one group.
struct ListPosition {
  std::size_t group{};
  std::string name{};
};

std::size_t group_of(JobState state, const JobQuery& query) {
  return query.by_worst ? std::ranges::find(worst_first, state) - worst_first.begin() : 0;
}

std::string token_for(const ListPosition& position, const JobQuery& query) {
  return (query.by_worst ? std::to_string(position.group) : "") + token_for_name(position.name);
}

ListPosition position_in(const std::string& token, const JobQuery& query) {
  if (token.empty() || !query.by_worst) return {.name = name_in_token(token)};
  const auto group = static_cast<std::size_t>(token.front() - '0');
  if (group >= worst_first.size() || token.size() % 2 == 0) {
    throw Refusal(Refusal::Kind::bad_input,
                  fmt::format("page_token {} is not from a list in this order", quote(token)));
  }
  return {group, name_in_token(token.substr(1))};
}

}  // namespace

JobList::JobList(std::vector<std::shared_ptr<const JobSpec>> specs)
    : specs_(std::move(specs)), states_(specs_.size()), by_name_(specs_.size()) {
  std::ranges::sort(specs_);
  std::ranges::fill(states_, code_of(JobState::idle));
  std::iota(by_name_.begin(), by_name_.end(), 0);
  std::ranges::sort(by_name_, {}, [this](std::uint32_t index) -> std::string_view { return specs_[index]->name; });
}

JobState JobList::state(std::size_t place) const { return static_cast<JobState>(states_[by_name_[place]].load()); }

std::optional<std::size_t> JobList::place_of(std::string_view name) const {
  const auto found = std::ranges::lower_bound(
      by_name_, name, {}, [this](std::uint32_t index) -> std::string_view { return specs_[index]->name; });
  if (found == by_name_.end() || specs_[*found]->name != name) return std::nullopt;
  return found - by_name_.begin();
}

std::size_t JobList::count(JobState state) const {
  return std::ranges::count_if(states_, [&](const auto& code) { return code.load() == code_of(state); });
}

Page<std::string> JobList::names(const JobQuery& query, const PageRequest& request) const {
  const ListPosition start = position_in(request.token, query);
  const std::string search = ascii_lower(query.search);
  std::array<std::vector<std::size_t>, worst_first.size()> groups;
  for (std::size_t place = 0; place < size(); ++place) {
    const JobState current = state(place);
    const std::size_t group = group_of(current, query);
    // One more than a page, to know where the next begins.
    if (current != query.state.value_or(current) || group < start.group || groups[group].size() > request.limit) {
      continue;
    }
    const std::string& name = spec(place).name;
    if (group == start.group && name < start.name) continue;
    if (search.empty() || ascii_lower(name).find(search) != std::string::npos) groups[group].push_back(place);
  }

  Page<std::string> page;
  for (std::size_t group = 0; group < groups.size(); ++group) {
    for (const std::size_t place : groups[group]) {
      if (page.items.size() == request.limit) {
        page.next_token = token_for({group, spec(place).name}, query);
        return page;
      }
      page.items.push_back(spec(place).name);
    }
  }
  return page;
}

void JobList::set_state(const JobSpec& spec, JobState state) {
  const auto found = std::ranges::lower_bound(specs_, &spec, {}, [](const auto& held) { return held.get(); });
  if (found == specs_.end() || found->get() != &spec) return;
  states_[found - specs_.begin()].store(code_of(state), std::memory_order_relaxed);
}

void JobIndex::configure(const Config& config) {
  auto next = std::make_shared<JobList>(config.jobs);
  const auto last = job_list();
  std::vector<std::pair<std::uint32_t, std::uint32_t>> kept;
  for (std::size_t place = 0; place < last->size(); ++place) {
    if (const auto same = next->place_of(last->spec(place).name))
      kept.emplace_back(last->by_name_[place], next->by_name_[*same]);
  }
  // Under the lock, since a job that has not changed takes no step that would mend a stale state.
  const std::lock_guard lock(mutex_);
  for (const auto& [from, to] : kept) next->states_[to].store(last->states_[from].load(), std::memory_order_relaxed);
  job_list_.swap(next);
}

void JobIndex::note(const Job& job) {
  if (!job.spec) return;
  const JobState state = state_of(job);
  const std::shared_lock lock(mutex_);
  job_list_->set_state(*job.spec, state);
}

std::shared_ptr<const JobList> JobIndex::job_list() const {
  const std::shared_lock lock(mutex_);
  return job_list_;
}

}  // namespace tablecue
