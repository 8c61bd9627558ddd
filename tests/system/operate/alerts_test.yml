# For `promtool test rules`: each example rule is silent while all is well, and fires once it is not.
rule_files: [../../../configs/prometheus/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="tablecue"}', values: 1+0x20 0+0x20}
      - {series: 'tablecue_jobs{state="idle"}', values: 5+0x41}
      - {series: 'tablecue_jobs{state="blocked"}', values: 0+0x20 1+0x20}
      - {series: 'tablecue_attempts_ended_total{outcome="succeeded"}', values: 0+1x41}
      - {series: 'tablecue_attempts_ended_total{outcome="failed"}', values: 0+0x20 1+1x20}
      - {series: tablecue_deadlines_missed_total, values: 3+0x30 4+0x10}
      - {series: tablecue_disk_min_free_bytes, values: 100+0x41}
      - {series: tablecue_disk_free_bytes, values: 900+0x20 300+0x20}
      - {series: 'tablecue_alert_recipients_failing{channel="mail"}', values: 0+0x20 2+0x20}
      - {series: 'tablecue_feed_events_total{result="rejected"}', values: 0+0x20 1+1x20}
      - {series: tablecue_last_reload_failed, values: 0+0x20 1+0x20}
      - {series: 'tablecue_job_problems{problem="late"}', values: 0+0x20 1+0x20}
      - {series: tablecue_teams_refused, values: 0+0x20 1+0x20}
      - {series: tablecue_leader, values: 1+0x20 0+0x20}
      - {series: tablecue_journal_lag_seconds, values: 0+0x20 100+60x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples: [{labels: "{}", value: 12}]
