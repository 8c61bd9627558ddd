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
  for (std::size_t job = 0; job < upstreams.size(); ++job) {
    std::set<std::size_t> found;
    for (const TableName& table : jobs[job]->trigger.watched_tables()) {
      for (auto [writer, end] = writers.equal_range(table); writer != end; ++writer) found.insert(writer->second);
    }
    upstreams[job].assign(found.begin(), found.end());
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
