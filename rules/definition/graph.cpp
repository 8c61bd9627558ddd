#include "rules/definition/graph.h"

#include <algorithm>
#include <set>
#include <unordered_map>

namespace tablecue {

Upstreams upstreams_of(const std::vector<std::shared_ptr<const JobSpec>>& jobs) {
  std::unordered_multimap<TableName, std::size_t> writers;
  for (std::size_t job = 0; job < jobs.size(); ++job) {
    for (const WrittenTable& table : jobs[job]->writes) writers.emplace(table.name, job);
  }
  Upstreams upstreams(writers.empty() ? 0 : jobs.size());
  std::set<std::pair<std::size_t, std::size_t>> only_required;
  for (std::size_t job = 0; job < upstreams.size(); ++job) {
    std::set<std::size_t> found;
    for (const TableName& table : jobs[job]->trigger.watched_tables()) {
      for (auto [writer, end] = writers.equal_range(table); writer != end; ++writer) found.insert(writer->second);
    }
    for (const TableName& table : jobs[job]->trigger.required_tables()) {
      for (auto [writer, end] = writers.equal_range(table); writer != end; ++writer) {
        if (writer->second != job && found.insert(writer->second).second) only_required.emplace(job, writer->second);
      }
    }
    upstreams[job].assign(found.begin(), found.end());
  }
  // To require a table starts nothing, so it may close a cycle. Such a table is not waited for.
  for (bool has_cut = !only_required.empty(); has_cut;) {
    const std::vector<std::size_t> cycle = find_cycle(upstreams);
    has_cut = false;
    for (std::size_t at = 0; at < cycle.size(); ++at) {
      const std::size_t job = cycle[(at + 1) % cycle.size()];
      if (only_required.erase({job, cycle[at]}) > 0) has_cut = std::erase(upstreams[job], cycle[at]) > 0;
    }
  }
  return upstreams;
}

// Depth first, on a stack of its own, since a chain may be longer than a thread's stack allows.
std::vector<std::size_t> find_cycle(const Upstreams& upstreams) {
  std::vector<std::size_t> edges_taken(upstreams.size());
  std::vector<bool> is_on_path(upstreams.size());
  std::vector<std::size_t> path;
  for (std::size_t root = 0; root < upstreams.size(); ++root) {
    for (path = {root}; !path.empty();) {
      const std::size_t job = path.back();
      is_on_path[job] = edges_taken[job] < upstreams[job].size();
      if (!is_on_path[job]) {
        path.pop_back();
        continue;
      }
      const std::size_t next = upstreams[job][edges_taken[job]++];
      if (is_on_path[next]) return {path.rbegin(), std::make_reverse_iterator(std::ranges::find(path, next))};
      path.push_back(next);
    }
  }
  return {};
}

}  // namespace tablecue
