#pragma once

#include <map>
#include <set>

#include "rules/chain/wait.h"

namespace tablecue {

// Which jobs of a graph are at rest: neither they nor any upstream of them have work, or word that may bring some. A
// wait need not pass through those, so the depth of a graph adds nothing to the cost of a commit that flows down it.
// A change costs the jobs whose rest it begins or ends.
class Activity {
 public:
  // A job that has never been set is not at rest.
  bool is_at_rest(JobId job) const;

  void set_upstream(JobId job, const Neighbours& neighbours);
  // Counts the job's own reasons not to be at rest.
  void add(JobId job, int reasons);

 private:
  struct Node {
    int reasons{1};  // One is lifted by the first set_upstream.
    bool is_set{};
    std::map<JobId, std::string> upstream{};
    std::set<JobId> downstream{};
  };

  std::map<JobId, Node> nodes_;
};

}  // namespace tablecue
