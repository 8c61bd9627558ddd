# Example rules for a scrape job named "tablecue". The web page and `tablecue jobs` name the jobs concerned.
groups:
  - name: tablecue
    rules:
      - alert: TablecueDown
        expr: up{job="tablecue"} == 0
        for: 2m
        labels: {severity: page}
        annotations: {summary: "The daemon does not answer, so no job starts."}

      - alert: TablecueJobsStuck
        expr: tablecue_jobs{state=~"error|blocked"} > 0
        for: 10m
        labels: {severity: page}
        annotations: {summary: "Jobs in the state {{ $labels.state }}: {{ $value }}."}

      - alert: TablecueJobsHaveProblems
        expr: tablecue_job_problems > 0
        for: 15m
        labels: {severity: ticket}
        annotations: {summary: "Jobs with the problem {{ $labels.problem }}: {{ $value }}."}

      - alert: TablecueTeamRefused
        expr: tablecue_teams_refused > 0
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "A team's files are refused. `tablecue teams` gives the mistake."}

      - alert: TablecueRunsFailed
        expr: increase(tablecue_attempts_ended_total{outcome=~"failed|unknown"}[15m]) > 0
        labels: {severity: ticket}
        annotations: {summary: "Runs have ended as {{ $labels.outcome }}."}

      - alert: TablecueDeadlinesMissed
        expr: increase(tablecue_deadlines_missed_total[15m]) > 0
        labels: {severity: page}
        annotations: {summary: "Work has not succeeded by its deadline. GET /v1/alerts names the jobs."}

      - alert: TablecueDiskNearlyFull
        expr: tablecue_disk_free_bytes < 4 * tablecue_disk_min_free_bytes
        for: 5m
        labels: {severity: page}
        annotations: {summary: "The data directory's disk is near the point where commits are refused."}

      - alert: TablecueAlertsUndelivered
        expr: tablecue_alert_recipients_failing > 0
        for: 15m
        labels: {severity: ticket}
        annotations: {summary: "A mail server or a webhook does not take alerts. GET /v1/alerts gives the reason."}

      - alert: TablecueFeedRejectsEvents
        expr: increase(tablecue_feed_events_total{result="rejected"}[15m]) > 0
        labels: {severity: ticket}
        annotations: {summary: "A feed gets events that it cannot use. GET /v1/feeds gives the reasons."}

      - alert: TablecueDiscoveryFails
        expr: tablecue_discovery_failing > 0
        for: 15m
        labels: {severity: ticket}
        annotations: {summary: "A listing fails, so new tables get no jobs. GET /v1/discovery gives the cause."}

      - alert: TablecueReloadFailed
        expr: tablecue_last_reload_failed == 1
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "The configuration on disk was refused, and would keep a restart from succeeding."}

      - alert: TablecueHasNoLeader
        expr: max by (job) (tablecue_leader) == 0
        for: 1m
        labels: {severity: page}
        annotations: {summary: "No node leads, so no job starts. PostgreSQL may be away; the nodes' logs say."}

      - alert: TablecueFollowerLags
        expr: tablecue_journal_lag_seconds > 60
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: "A follower is behind the journal in PostgreSQL, so it would be slow to take over."}
