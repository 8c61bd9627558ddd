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
  return std::ranges::any_of(spec.trigger.required_tables(), is_among) ||
         std::ranges::any_of(spec.trigger.watched_tables(), is_among);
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

const GraphJob& add_job(Graph& graph, const JobList& job_list, std::size_t place) {
  const JobSpec& spec = job_list.spec(place);
  GraphJob& job = graph.jobs[place] = {.name = spec.name, .state = job_list.state(place)};
  for (const WrittenTable& table : spec.writes) link(graph, job.writes, table.name);
  for (const TableName& table : spec.trigger.watched_tables()) link(graph, job.watches, table);
  for (const TableName& table : spec.trigger.required_tables()) {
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
void walk(Graph& graph, const JobList& job_list, Frontier frontier) {
  for (std::size_t depth = 0; !frontier.empty(); ++depth) {
    Frontier next;
    for (std::size_t place = 0; place < job_list.size(); ++place) {
      const bool upstream = writes_any(job_list.spec(place), frontier.upstream);
      const bool downstream = !frontier.downstream.empty() && reads_any(job_list.spec(place), frontier.downstream);
      if ((!upstream && !downstream) || graph.jobs.contains(place)) continue;
      if (depth == max_graph_depth || graph.jobs.size() == max_graph_jobs) {
        graph.truncated = true;
        return;
      }
      extend(next, add_job(graph, job_list, place), upstream, downstream);
    }
    frontier = std::move(next);
  }
}

}  // namespace

Graph whole_graph(const JobList& job_list) {
  if (job_list.size() > max_graph_jobs) {
    const std::string worst = job_list.names({.by_worst = true}, {.limit = 1}).items.at(0);
    Graph graph = graph_around(job_list, job_list.place_of(worst).value());
    graph.truncated = true;
    return graph;
  }
  Graph graph;
  for (std::size_t place = 0; place < job_list.size(); ++place) add_job(graph, job_list, place);
  return graph;
}

Graph graph_around(const JobList& job_list, std::size_t job) {
  Graph graph;
  Frontier frontier;
  extend(frontier, add_job(graph, job_list, job), true, true);
  walk(graph, job_list, std::move(frontier));
  return graph;
}

Graph graph_around(const JobList& job_list, const TableName& table) {
  Graph graph{.tables = {table}};
  walk(graph, job_list, {.upstream = {table}, .downstream = {table}});
  return graph;
}

}  // namespace tablecue
