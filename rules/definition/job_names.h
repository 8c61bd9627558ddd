#pragma once

#include <map>
#include <optional>

#include "rules/definition/spec.h"

namespace tablecue {

// Which job each name stands for, removed ones included.
class JobNames {
 public:
  struct Entry {
    JobId id{};
    bool removed{};
  };

  // For each stored job, the oldest first. A rename may have taken the name of a removed one.
  void restore(const std::string& name, Entry entry) {
    const auto [named, is_free] = names_.try_emplace(name, entry);
    if (!is_free && (!entry.removed || named->second.removed)) named->second = entry;
  }

  // The job that a definition goes on with, which gets its name; `new_id` is called if there is none.
  JobId claim(const JobSpec& spec, auto new_id) {
    const auto named = names_.find(spec.name);
    const std::string& old_name = spec.labels->renamed_from;
    const auto former = old_name.empty() ? names_.end() : names_.find(old_name);
    // Once a job has the new name, renamed_from has done its work, and may stay in the file.
    const bool is_renamed =
        former != names_.end() && (named == names_.end() || (named->second.removed && !former->second.removed));
    const JobId id = is_renamed              ? names_.extract(former).mapped().id
                     : named != names_.end() ? named->second.id
                                             : new_id();
    names_[spec.name] = {id};
    return id;
  }

  void remove(const std::string& name) { names_.at(name).removed = true; }

  const std::map<std::string, Entry>& all() const { return names_; }

 private:
  std::map<std::string, Entry> names_;
};

}  // namespace tablecue
