#pragma once
// The tree of what must have come before a job or a partition is ready. It alone says what ANY and ALL mean.

#include <functional>

#include "rules/trigger/inputs.h"

namespace tablecue {

struct Condition {
  enum class Kind : std::uint8_t {
    updated,   // A table of table_names.
    required,  // One of `requires`.
    any_of,
    all_of,
    all_updated  // As all_of for a first run, and as any_of for late data.
  };
  Kind kind{};
  std::uint32_t place{};        // Of an all_of or all_updated, in Facts::resume.
  const TableName* entry{};     // What the user wrote for this node, if anything.
  const Inputs::Item* input{};  // Of a leaf.
  std::vector<Condition> children{};
};

// A node of a job's trigger.
struct Branch {
  const TriggerNode* spec{};
  Condition condition{};  // Of a node of tables,
  std::string id{};       // as is this: its place in Progress::node_ready. Empty for the root.
  std::vector<Branch> children{};
};

// It points into both.
Branch branch_of(const TriggerNode& spec, const Inputs& inputs, bool is_root = true);

// A leaf that is `silent` neither meets the condition nor stands in its way.
enum class Truth : std::uint8_t { silent, missing, met };

struct Facts {
  std::function<Truth(const Condition& leaf)> of_leaf{};
  bool is_late_data{};
  // For each all_of, the child that was missing last time. Starting there, N changes cost about N checks in all.
  std::vector<std::uint32_t>* resume{};
};

// How near a partition is to its next run. A job without partitions is judged as one partition.
struct Progress {
  std::optional<Instant> ready{};  // Since when its condition has been met.
  std::optional<Instant> last_fired{};
  std::optional<Instant> last_ended{};
  std::map<std::string, Instant> node_ready{};  // As `ready`, for each node of tables below the root.
  mutable std::vector<std::uint32_t> resume{};  // Not stored.

  void forget_readiness() {
    ready.reset();
    node_ready.clear();
  }
};

bool is_met(const Condition& condition, const Facts& facts);
// The nodes that have an `entry` and keep it from being met.
std::vector<const Condition*> missing_entries(const Condition& condition, const Facts& facts);

}  // namespace tablecue
