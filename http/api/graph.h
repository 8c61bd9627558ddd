#pragma once

// A part of the graph of tables and jobs that is small enough to draw.

#include <set>

#include "http/api/job_index.h"

namespace tablecue {

constexpr std::size_t max_graph_jobs = 60;
constexpr std::size_t max_graph_tables = 150;
constexpr std::size_t max_graph_depth = 4;  // In jobs, upstream and downstream.

struct GraphJob {
  std::string name{};
  JobState state{};
  // Only tables that the graph holds.
  std::set<TableName> watches{};
  std::set<TableName> required{};
  std::set<TableName> writes{};
};

struct Graph {
  std::map<std::size_t, GraphJob> jobs{};  // By place in the job_list.
  std::set<TableName> tables{};
  bool truncated{};  // A limit has left something out.
};

// Every job, or if they are too many, the surroundings of the one in the worst state.
Graph whole_graph(const JobList& job_list);

// What leads to the job or table, and what follows from it, the nearest first.
Graph graph_around(const JobList& job_list, std::size_t job);
Graph graph_around(const JobList& job_list, const TableName& table);

}  // namespace tablecue
