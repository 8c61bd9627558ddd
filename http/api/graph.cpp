#include "http/api/graph.h"

#include <algorithm>

namespace tablecue {
namespace {

// The tables from which a walk goes on: upstream to their writers, downstream to their readers.
struct Frontier {
  std::set<TableName> upstream{};
  std::set<TableName> downstream{};

  bool empty() const { return upstream.empty() && downstream.empty(); }
};

bool reads_any(const JobSpec& spec, const std::set<TableName>& tables) {
  const auto is_among = [&](const TableName& table) { return tables.contains(table); };
  return std::ranges::any_of(spec.trigger.required, is_among) ||
         std::ranges::any_of(spec.trigger.entries,
                             [&](const TriggerEntry& entry) { return std::ranges::any_of(entry.tables, is_among); });
}

bool writes_any(const JobSpec& spec, const std::set<TableName>& tables) {
  return std::ranges::any_of(spec.writes, [&](const WrittenTable& table) { return tables.contains(table.name); });
}

void link(Graph& graph, std::set<TableName>& links, const TableName& table) {
  if (graph.tables.size() < max_graph_tables) graph.tables.insert(table);
  if (graph.tables.contains(table)) {
    links.insert(table);
  } else {
    graph.truncated = true;
  }
}

const GraphJob& add_job(Graph& graph, const Roster& roster, std::size_t place) {
  const JobSpec& spec = roster.spec(place);
  GraphJob& job = graph.jobs[place] = {.name = spec.name, .state = roster.state(place)};
  for (const WrittenTable& table : spec.writes) link(graph, job.writes, table.name);
  for (const TriggerEntry& entry : spec.trigger.entries) {
    for (const TableName& table : entry.tables) link(graph, job.watches, table);
  }
  for (const TableName& table : spec.trigger.required) {
    if (!job.watches.contains(table)) link(graph, job.required, table);
  }
  return job;
}

void extend(Frontier& frontier, const GraphJob& job, bool upstream, bool downstream) {
  if (upstream) {
    frontier.upstream.insert(job.watches.begin(), job.watches.end());
    frontier.upstream.insert(job.required.begin(), job.required.end());
  }
  if (downstream) frontier.downstream.insert(job.writes.begin(), job.writes.end());
}

// Each level reads every job once, which spares an index that would cost memory all the time.
void walk(Graph& graph, const Roster& roster, Frontier frontier) {
  for (std::size_t depth = 0; !frontier.empty(); ++depth) {
    Frontier next;
    for (std::size_t place = 0; place < roster.size(); ++place) {
      const bool upstream = writes_any(roster.spec(place), frontier.upstream);
      const bool downstream = !frontier.downstream.empty() && reads_any(roster.spec(place), frontier.downstream);
      if ((!upstream && !downstream) || graph.jobs.contains(place)) continue;
      if (depth == max_graph_depth || graph.jobs.size() == max_graph_jobs) {
        graph.truncated = true;
        return;
      }
      extend(next, add_job(graph, roster, place), upstream, downstream);
    }
    frontier = std::move(next);
  }
}

}  // namespace

Graph whole_graph(const Roster& roster) {
  if (roster.size() > max_graph_jobs) {
    const std::string worst = roster.names({.by_worst = true}, {.limit = 1}).items.at(0);
    Graph graph = graph_around(roster, roster.place_of(worst).value());
    graph.truncated = true;
    return graph;
  }
  Graph graph;
  for (std::size_t place = 0; place < roster.size(); ++place) add_job(graph, roster, place);
  return graph;
}

Graph graph_around(const Roster& roster, std::size_t job) {
  Graph graph;
  Frontier frontier;
  extend(frontier, add_job(graph, roster, job), true, true);
  walk(graph, roster, std::move(frontier));
  return graph;
}

Graph graph_around(const Roster& roster, const TableName& table) {
  Graph graph{.tables = {table}};
  walk(graph, roster, {.upstream = {table}, .downstream = {table}});
  return graph;
}

}  // namespace tablecue
