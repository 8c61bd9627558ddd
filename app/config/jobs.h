#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include <boost/unordered/unordered_flat_map.hpp>

#include "app/config/reader.h"
#include "app/config/tables.h"
#include "app/config/trigger.h"
#include "rules/definition/graph.h"
#include "rules/definition/spec.h"

namespace tablecue::config {

// Reads jobs, once every table and view is known.
class Jobs {
 public:
  Jobs(Reader& reader, Tables& tables, const Pools& pools, const Surroundings& around)
      : reader_(reader), tables_(tables), pools_(pools), around_(around) {}

  void read_job(const Entry& entry);

  // Makes the templates' jobs, checks what spans jobs, and gives them up.
  void give_to(Config& config);

 private:
  struct ReadJob {
    JobSpec spec{};
    Place place{};
    std::vector<NamedGate> gates{};
    std::vector<Value> old_names{};
    bool may_have_other_tables{};
  };
  struct Declaration {
    Place place{};
    bool is_instance{};  // Of a template.
    bool may_have_other_tables{};
  };

  ReadJob read(const Entry& entry);
  void add(ReadJob job);
  void expand(const Entry& entry, const Value& for_each);
  void expand_for_tables(const Entry& entry, const Value& for_each);
  std::optional<ReadJob> instance(const Entry& entry, const TextMap& each);
  void resolve_gates();
  void refuse_cycle(const Upstreams& edges, std::string_view problem);

  Reader& reader_;
  Tables& tables_;
  const Pools& pools_;
  const Surroundings& around_;
  std::vector<std::pair<Entry, Node>> templates_;  // Each with its for_each.
  std::vector<std::string> left_out_;
  std::vector<std::shared_ptr<const JobSpec>> specs_;
  boost::unordered_flat_map<std::string, Declaration, std::hash<std::string>> declared_;
  std::vector<Value> old_names_;
  std::map<std::size_t, std::vector<NamedGate>> gates_;  // By place in specs_.
};

}  // namespace tablecue::config
