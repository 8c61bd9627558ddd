#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "app/config/reader.h"
#include "app/config/tables.h"
#include "app/config/trigger.h"
#include "rules/definition/graph.h"
#include "rules/definition/spec.h"

namespace tablecue::config {

// Reads jobs, once every table and view is known.
class Jobs {
 public:
  Jobs(Reader& reader, Tables& tables, const Pools& pools, std::filesystem::path folder, bool has_smtp)
      : reader_(reader), tables_(tables), pools_(pools), folder_(std::move(folder)), has_smtp_(has_smtp) {}

  void read_job(const Entry& entry);

  // Checks what spans jobs, and gives them up.
  std::vector<std::shared_ptr<const JobSpec>> finish();

 private:
  void resolve_gates();
  void refuse_cycle(const Upstreams& edges, std::string_view problem);

  Reader& reader_;
  Tables& tables_;
  const Pools& pools_;
  std::filesystem::path folder_;
  bool has_smtp_;
  std::vector<std::shared_ptr<const JobSpec>> specs_;
  std::unordered_map<std::string, Place> declared_;
  std::vector<Value> old_names_;
  std::map<std::size_t, std::vector<NamedGate>> gates_;  // By place in specs_.
};

}  // namespace tablecue::config
