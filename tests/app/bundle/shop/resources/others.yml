resources:
  jobs:
    ingest:
      trigger:
        pause_status: UNPAUSED
        file_arrival:
          url: /Volumes/${var.catalog}/landing/
          wait_after_last_change_seconds: 90
      max_concurrent_runs: 2
    nightly:
      schedule: {quartz_cron_expression: "0 0 2 * * ?", timezone_id: UTC}
  pipelines:
    clean: {name: Clean}
