#include "http/api/job_index.h"

#include <algorithm>
#include <mutex>
#include <numeric>

#include "base/refusal.h"
#include "base/text.h"

namespace tablecue {
namespace {

constexpr int state_bits = 3;
static_assert(state_bits + all_problems.size() <= 8);

std::uint8_t code_of(JobState state, Problems problems = {}) {
  return static_cast<std::uint8_t>(problems.bits.to_ulong() << state_bits | static_cast<unsigned>(state));
}
JobState state_in(std::uint8_t code) { return static_cast<JobState>(code % (1 << state_bits)); }
Problems problems_in(std::uint8_t code) { return {code >> state_bits}; }

// Those of worst_first, and after the failed jobs one more, for those with lesser problems.
constexpr std::size_t group_count = worst_first.size() + 1;
constexpr std::size_t failed_group = 2;

// A list is one group of jobs after another, each in order of name. Without by_worst there is one group.
struct ListPosition {
  std::size_t group{};
  std::string name{};
};

std::size_t group_of(JobState state, Problems problems, const JobQuery& query) {
  if (!query.by_worst) return 0;
  const std::size_t rank = std::ranges::find(worst_first, state) - worst_first.begin();
  if (rank <= failed_group) return rank;
  if (problems.has(Problem::failed) || problems.has(Problem::unknown)) return failed_group;
  return problems.bits.any() ? failed_group + 1 : rank + 1;
}

bool has_labels(const JobSpec& job, const JobQuery& query) {
  const auto is_the_tag = [&](const std::string& tag) { return ascii_lower(tag) == ascii_lower(query.tag); };
  return (query.owner.empty() || ascii_lower(job.labels->owner) == ascii_lower(query.owner)) &&
         (query.tag.empty() || std::ranges::any_of(job.labels->tags, is_the_tag));
}

std::string token_for(const ListPosition& position, const JobQuery& query) {
  return (query.by_worst ? std::to_string(position.group) : "") + token_for_name(position.name);
}

ListPosition position_in(const std::string& token, const JobQuery& query) {
  if (token.empty() || !query.by_worst) return {.name = name_in_token(token)};
  const auto group = static_cast<std::size_t>(token.front() - '0');
  if (group >= group_count || token.size() % 2 == 0) {
    throw bad_input("page_token {} is not from a list in this order", quote(token));
  }
  return {group, name_in_token(token.substr(1))};
}

}  // namespace

bool JobQuery::accepts(JobState job_state, Problems problems) const {
  return job_state == state.value_or(job_state) && (!needs_problem || problems.bits.any()) &&
         (!problem || problems.has(*problem));
}

JobList::JobList(std::vector<std::shared_ptr<const JobSpec>> specs)
    : specs_(std::move(specs)), states_(specs_.size()), by_name_(specs_.size()) {
  std::ranges::sort(specs_);
  std::ranges::fill(states_, code_of(JobState::idle));
  std::iota(by_name_.begin(), by_name_.end(), 0);
  std::ranges::sort(by_name_, {}, [this](std::uint32_t index) -> std::string_view { return specs_[index]->name; });
}

JobState JobList::state(std::size_t place) const { return state_in(states_[by_name_[place]]); }

Problems JobList::problems(std::size_t place) const { return problems_in(states_[by_name_[place]]); }

std::shared_ptr<const JobList> JobList::only(const std::function<bool(const JobSpec&)>& is_wanted) const {
  std::vector<std::shared_ptr<const JobSpec>> specs;
  std::vector<std::uint8_t> codes;
  for (std::size_t index = 0; index < size(); ++index) {
    if (!is_wanted(*specs_[index])) continue;
    specs.push_back(specs_[index]);
    codes.push_back(states_[index]);
  }
  const auto list = std::make_shared<JobList>(std::move(specs));
  std::ranges::copy(codes, list->states_.begin());
  return list;
}

std::optional<std::size_t> JobList::place_of(std::string_view name) const {
  const auto found = std::ranges::lower_bound(
      by_name_, name, {}, [this](std::uint32_t index) -> std::string_view { return specs_[index]->name; });
  if (found == by_name_.end() || specs_[*found]->name != name) return std::nullopt;
  return found - by_name_.begin();
}

std::size_t JobList::count(JobState state) const {
  return std::ranges::count_if(states_, [&](const auto& code) { return state_in(code) == state; });
}

std::size_t JobList::count(Problem problem) const {
  return std::ranges::count_if(states_, [&](const auto& code) { return problems_in(code).has(problem); });
}

std::size_t JobList::count_with_problems() const {
  return std::ranges::count_if(states_, [&](const auto& code) { return problems_in(code).bits.any(); });
}

Page<std::string> JobList::names(const JobQuery& query, const PageRequest& request) const {
  const ListPosition start = position_in(request.token, query);
  const std::string search = ascii_lower(query.search);
  std::array<std::vector<std::size_t>, group_count> groups;
  for (std::size_t place = 0; place < size(); ++place) {
    const std::uint8_t code = states_[by_name_[place]];
    const std::size_t group = group_of(state_in(code), problems_in(code), query);
    // One more than a page, to know where the next begins.
    if (!query.accepts(state_in(code), problems_in(code)) || group < start.group ||
        groups[group].size() > request.limit) {
      continue;
    }
    const std::string& name = spec(place).name;
    if ((group == start.group && name < start.name) || !has_labels(spec(place), query)) continue;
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

void JobList::set_state(const JobSpec& spec, JobState state, Problems problems) {
  const auto found = std::ranges::lower_bound(specs_, &spec, {}, [](const auto& held) { return held.get(); });
  if (found == specs_.end() || found->get() != &spec) return;
  states_[found - specs_.begin()].store(code_of(state, problems), std::memory_order_relaxed);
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
  job_list_->set_state(*job.spec, state, problems_of(job));
}

std::shared_ptr<const JobList> JobIndex::job_list() const {
  const std::shared_lock lock(mutex_);
  return job_list_;
}

}  // namespace tablecue
