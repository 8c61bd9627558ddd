# A small pipeline on SQLite: two raw tables, a summary of each day, and a running total. It needs Python 3.
# docs/safe-reruns.md walks through it.
#
#   build/tablecue serve --config configs/pipeline/tablecue.yaml
#   configs/pipeline/load.py orders configs/pipeline/samples/orders.csv
#   configs/pipeline/load.py refunds configs/pipeline/samples/refunds.csv
#   configs/pipeline/jobs.py show running_total

tables:
  shop.raw.orders: {}
  shop.raw.refunds: {}
  shop.mart.daily_summary: {}
  shop.mart.running_total: {}

jobs:
  daily_summary:
    trigger:
      table_update:
        table_names: [shop.raw.orders, shop.raw.refunds]
        condition: ALL_UPDATED  # A day runs when both tables have it, and again when either changes it.
        partition_by: day
    run:
      command: [python3, jobs.py, build, daily_summary, "{{job.partition}}"]
    writes: [shop.mart.daily_summary]
    announce_writes: true       # SQLite sends no events, so a run that succeeds stands for the commit.
    fingerprint: [python3, jobs.py, fingerprint, daily_summary, "{{job.partition}}"]
    idempotent: true

  running_total:
    trigger:
      table_update:
        table_names: [shop.mart.daily_summary]
        partition_by: {column: day, start: 2026-01-05}
    depends_on_past: true       # Each day builds on the one before, and a correction is carried forward.
    run:
      command: [python3, jobs.py, build, running_total, "{{job.partition}}"]
    writes: [shop.mart.running_total]
    announce_writes: true
    fingerprint: [python3, jobs.py, fingerprint, running_total, "{{job.partition}}"]
    idempotent: true

  # Wrong on purpose: every rerun adds the day's rows again. `tablecue verify appended_orders` finds that out.
  appended_orders:
    trigger:
      table_update:
        table_names: [shop.raw.orders]
        partition_by: day
    run:
      command: [python3, jobs.py, build, appended_orders, "{{job.partition}}"]
    fingerprint: [python3, jobs.py, fingerprint, appended_orders, "{{job.partition}}"]
