#include "rules/definition/spec.h"

#include <algorithm>

namespace tablecue {
namespace {

std::vector<TableName> sorted_once_each(std::vector<TableName> tables) {
  std::ranges::sort(tables);
  tables.erase(std::unique(tables.begin(), tables.end()), tables.end());
  return tables;
}

}  // namespace

void TriggerNode::for_each(const std::function<void(const TriggerNode&)>& visit) const {
  visit(*this);
  for (const TriggerNode& child : children) child.for_each(visit);
}

std::vector<TableName> TriggerNode::watched_tables() const {
  std::vector<TableName> tables;
  for_each([&](const TriggerNode& node) {
    for (const TriggerEntry& entry : node.entries)
      tables.insert(tables.end(), entry.tables.begin(), entry.tables.end());
  });
  return sorted_once_each(std::move(tables));
}

std::vector<TableName> TriggerNode::required_tables() const {
  std::vector<TableName> tables;
  for_each([&](const TriggerNode& node) { tables.insert(tables.end(), node.required.begin(), node.required.end()); });
  return sorted_once_each(std::move(tables));
}

std::vector<const Schedule*> TriggerNode::schedules() const {
  std::vector<const Schedule*> found;
  for_each([&](const TriggerNode& node) {
    if (node.schedule) found.push_back(node.schedule.get());
  });
  return found;
}

}  // namespace tablecue
