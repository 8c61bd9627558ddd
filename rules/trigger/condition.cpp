#include "rules/trigger/condition.h"

#include <algorithm>

#include "rules/run/keys.h"

namespace tablecue {
namespace {

using Node = Condition::Kind;

// A group of one is that one.
Condition group_of(Node kind, std::uint32_t place, std::vector<Condition> children) {
  if (children.size() == 1) return std::move(children.front());
  return {.kind = kind, .place = place, .children = std::move(children)};
}

Truth truth_of(const Condition& node, const Facts& facts) {
  if (node.input != nullptr) return facts.of_leaf(node);
  const std::size_t count = node.children.size();
  if (node.kind == Node::any_of || (node.kind == Node::all_updated && facts.is_late_data)) {
    Truth best = Truth::silent;
    for (std::size_t child = 0; child < count && best != Truth::met; ++child) {
      best = std::max(best, truth_of(node.children[child], facts));
    }
    return best;
  }
  auto* const resume = facts.resume;
  const std::size_t first = resume != nullptr && node.place < resume->size() ? (*resume)[node.place] : 0;
  for (std::size_t passed = 0; passed < count; ++passed) {
    const std::size_t child = (first + passed) % count;
    if (truth_of(node.children[child], facts) != Truth::missing) continue;
    if (resume != nullptr && child != first) {
      resume->resize(std::max<std::size_t>(resume->size(), node.place + 1));
      (*resume)[node.place] = static_cast<std::uint32_t>(child);
    }
    return Truth::missing;
  }
  return Truth::met;
}

void add_missing(const Condition& node, const Facts& facts, std::vector<const Condition*>& missing) {
  if (is_met(node, facts)) return;
  if (node.entry != nullptr) return missing.push_back(&node);
  for (const Condition& child : node.children) add_missing(child, facts, missing);
}

Condition condition_of(const TriggerNode& spec, const Inputs& inputs) {
  const auto leaves = [&](Node kind, const std::vector<TableName>& tables) {
    std::vector<Condition> nodes;
    nodes.reserve(tables.size());
    for (const TableName& table : tables) nodes.push_back({kind, 0, &table, &*inputs.items.find(table)});
    return nodes;
  };
  std::vector<Condition> entries;
  entries.reserve(spec.entries.size());
  for (const TriggerEntry& entry : spec.entries) {
    entries.emplace_back(group_of(Node::any_of, 0, leaves(Node::updated, entry.tables))).entry = &entry.name;
  }
  const bool needs_all = spec.condition == TriggerSpec::Condition::all_updated;
  std::vector<Condition> parts = leaves(Node::required, spec.required);
  parts.insert(parts.begin(), group_of(needs_all ? Node::all_updated : Node::any_of, 0, std::move(entries)));
  return group_of(Node::all_of, 1, std::move(parts));
}

}  // namespace

Branch branch_of(const TriggerNode& spec, const Inputs& inputs, bool is_root) {
  Branch branch{&spec};
  for (const TriggerNode& child : spec.children) branch.children.push_back(branch_of(child, inputs, false));
  if (spec.kind != TriggerNode::Kind::tables) return branch;
  branch.condition = condition_of(spec, inputs);
  if (is_root) return branch;
  // By what it waits for, so that an edit of the tree takes no node for another.
  std::string names = std::to_string(static_cast<int>(spec.condition));
  for (const TriggerEntry& entry : spec.entries) names += '\n' + entry.name.value;
  constexpr std::size_t id_length = 12;
  branch.id = digest_of({names}).substr(0, id_length);
  return branch;
}

bool is_met(const Condition& condition, const Facts& facts) { return truth_of(condition, facts) != Truth::missing; }

std::vector<const Condition*> missing_entries(const Condition& condition, const Facts& facts) {
  std::vector<const Condition*> missing;
  add_missing(condition, facts, missing);
  return missing;
}

}  // namespace tablecue
