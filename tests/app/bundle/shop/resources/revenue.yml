resources:
  jobs:
    revenue:
      name: Revenue of ${workspace.current_user.short_name}
      trigger:
        table_update:
          table_names:
            - ${var.catalog}.sales.orders
          condition: ALL_UPDATED
          wait_after_last_change_seconds: ${var.timers.quiet}
          min_time_between_triggers_seconds: 300
      timeout_seconds: 3600
      queue: {enabled: false}
      parameters:
        - name: tables
          default: "{{job.trigger.table_update.updated_tables}}"
        - name: mode
          default: ${bundle.target}
        - name: run
          default: "{{job.run_id}}"
      email_notifications:
        on_failure: [ops@example.test]
        no_alert_for_skipped_runs: true
      webhook_notifications:
        on_failure: [{id: 0481e838}]
      tasks:
        - task_key: sum
          max_retries: 2
          notebook_task:
            notebook_path: ../sum.py
            warehouse_id: ${var.warehouse}
            base_parameters:
              changed: "{{job.trigger.table_update.updated_tables}}"
