# A small shop's pipeline, which `scripts/demo --keep` feeds with commits. The commands only pretend to work.
tables:
  raw.orders: {}
  raw.payments: {}
  raw.customers: {}
  raw.clicks: {}
  raw.stock: {}
  clean.orders: {}
  clean.payments: {}
  marts.revenue: {}

jobs:
  # A chain: revenue waits for both jobs before it, and runs once.
  clean_orders:
    trigger:
      table_update: {table_names: [raw.orders], wait_after_last_change_seconds: 3, max_wait_seconds: 20}
    run: {command: 'for step in reading checking writing; do echo "$step orders"; sleep 1; done'}
    writes: [clean.orders]
    announce_writes: true
  clean_payments:
    trigger:
      table_update: {table_names: [raw.payments], requires: [raw.customers], wait_after_last_change_seconds: 2}
    run: {command: 'echo "matching payments to customers"; sleep 2'}
    writes: [clean.payments]
    announce_writes: true
  revenue:
    trigger:
      table_update: {table_names: [clean.orders, clean.payments], condition: ALL_UPDATED}
    run: {command: 'for region in north east south west; do echo "summing the $region"; sleep 1.5; done'}
    writes: [marts.revenue]
    announce_writes: true
  refresh_dashboard:
    trigger:
      table_update: {table_names: [marts.revenue], min_time_between_triggers_seconds: 60}
    run: {command: 'echo refreshed'}

  # One run for each day. Late data runs a day again, and the 13th of a month always fails.
  daily_sessions:
    trigger:
      table_update: {table_names: [raw.clicks], partition_by: day, wait_after_last_change_seconds: 2}
    run:
      command: |
        case $TABLECUE_PARTITION in *-13) echo "a click has no session" >&2; exit 1 ;; esac
        echo "sessions counted"
        sleep 2
    max_concurrent_runs: 16

  # These are in trouble, each in its own way.
  export_to_crm:
    trigger:
      table_update: {table_names: [raw.customers]}
    run: {command: 'echo "sending customers"; echo "the CRM answered 429 Too Many Requests" >&2; exit 1'}
    max_retries: 1
  restock:
    trigger:
      table_update: {table_names: [raw.stock]}
    run: {command: 'echo "orders placed"'}
  churn_model:
    trigger:
      pause_status: PAUSED
      table_update: {table_names: [raw.customers, clean.orders]}
    run: {command: 'echo trained'}
