#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "app/config/reader.h"
#include "app/config/tables.h"
#include "rules/definition/spec.h"

namespace tablecue::config {

// Reads jobs, once every table and view is known.
class Jobs {
 public:
  Jobs(Reader& reader, Tables& tables, std::filesystem::path folder, bool has_smtp)
      : reader_(reader), tables_(tables), folder_(std::move(folder)), has_smtp_(has_smtp) {}

  void read_job(const Entry& entry);

  // Checks what spans jobs, and gives them up.
  std::vector<std::shared_ptr<const JobSpec>> finish();

 private:
  Reader& reader_;
  Tables& tables_;
  std::filesystem::path folder_;
  bool has_smtp_;
  std::vector<std::shared_ptr<const JobSpec>> specs_;
  std::unordered_map<std::string, Place> declared_;
  std::vector<Value> old_names_;
};

}  // namespace tablecue::config
