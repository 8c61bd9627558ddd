#pragma once

#include "http/api/api.h"
#include "http/api/grant.h"

namespace tablecue {

struct Call {
  const Services& services;
  Request request;
  Respond respond;
  Grant grant{};

  // The table, job or run that the path names.
  const std::string& subject() const { return request.path.at(2); }
};

// A route responds, now or later, or throws a Refusal.
namespace routes {

void post_commits(Call& call);
void serve_named_feed(Call& call);
void post_lineage(Call& call);
void list_feeds(Call& call);

void list_tables(Call& call);
void get_table(Call& call);
void list_table_commits(Call& call);
void reset_table(Call& call);

void list_jobs(Call& call);
void get_job(Call& call);
void pause_job(Call& call);
void resume_job(Call& call);
void pause_jobs(Call& call);
void resume_jobs(Call& call);
void list_pools(Call& call);

void force_run(Call& call);
void skip_job(Call& call);
void list_partitions(Call& call);
void get_calendar(Call& call);
void get_wait(Call& call);
void list_backfills(Call& call);
void get_backfill(Call& call);
void cancel_backfill(Call& call);
void trace_commit(Call& call);

void list_runs(Call& call);
void get_run(Call& call);
void get_run_log(Call& call);
void list_run_files(Call& call);
void list_run_commits(Call& call);
void retry_run(Call& call);
void cancel_run(Call& call);
void resolve_run(Call& call);

void get_summary(Call& call);
void get_graph(Call& call);
void get_discovery(Call& call);
void get_page(Call& call);
void get_static_file(Call& call);
void get_openapi(Call& call);
void get_metrics(Call& call);

void list_alerts(Call& call);
void list_audit(Call& call);
void list_teams(Call& call);
void get_health(Call& call);
void reload(Call& call);
void back_up(Call& call);
void simulate(Call& call);

}  // namespace routes
}  // namespace tablecue
