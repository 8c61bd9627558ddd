#pragma once

// What all jobs are doing, at about 21 bytes a job, so that counting, searching and sorting them wakes none.

#include <array>
#include <atomic>
#include <shared_mutex>

#include "rules/trigger/status.h"
#include "storage/queries/history.h"

namespace tablecue {

inline constexpr std::array worst_first{JobState::error,   JobState::blocked, JobState::failed, JobState::running,
                                        JobState::waiting, JobState::paused,  JobState::idle};

struct JobQuery {
  bool by_worst{};  // Then by name.
  std::optional<JobState> state{};
  std::string search{};  // Part of the name, in any letter case, as are the next two.
  std::string owner{};
  std::string tag{};
  std::optional<Problem> problem{};
  bool needs_problem{};  // Any.

  bool is_plain() const {
    return !by_worst && !state && search.empty() && owner.empty() && tag.empty() && !needs_problem;
  }
  bool accepts(JobState job_state, Problems problems) const;
};

// The jobs of one configuration. Only their states change, and those from any thread.
class JobList {
 public:
  explicit JobList(std::vector<std::shared_ptr<const JobSpec>> specs);

  // A job's place is its rank by name.
  std::size_t size() const { return specs_.size(); }
  const JobSpec& spec(std::size_t place) const { return *specs_[by_name_[place]]; }
  JobState state(std::size_t place) const;
  Problems problems(std::size_t place) const;
  std::optional<std::size_t> place_of(std::string_view name) const;

  std::shared_ptr<const JobList> only(const std::function<bool(const JobSpec&)>& is_wanted) const;

  std::size_t count(JobState state) const;
  std::size_t count(Problem problem) const;
  std::size_t count_with_problems() const;
  Page<std::string> names(const JobQuery& query, const PageRequest& request) const;

  // A spec from another configuration is ignored.
  void set_state(const JobSpec& spec, JobState state, Problems problems = {});

 private:
  friend class JobIndex;

  std::vector<std::shared_ptr<const JobSpec>>
      specs_;                                      // By address, so that a step finds its job without reading names.
  std::vector<std::atomic<std::uint8_t>> states_;  // Beside specs_, each with its problems.
  std::vector<std::uint32_t> by_name_;             // Indexes into both.
};

// Safe from any thread.
class JobIndex {
 public:
  // Before the scheduler is given the same configuration, in which a job that has not changed is the one in force.
  void configure(const Config& config);

  void note(const Job& job);

  std::shared_ptr<const JobList> job_list() const;

 private:
  mutable std::shared_mutex mutex_;
  std::shared_ptr<JobList> job_list_{std::make_shared<JobList>(std::vector<std::shared_ptr<const JobSpec>>{})};
};

}  // namespace tablecue
