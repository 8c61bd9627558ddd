# Two small pipelines on SQLite: a summary of each day with a running total, and sales by region with their rolling and
# weekly sums. They need Python 3. docs/safe-reruns.md walks through them.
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
  shop.raw.sales: {}
  shop.mart.region_sales: {}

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

  region_sales:
    trigger:
      table_update:
        table_names: [shop.raw.sales]
        partition_by: [region, day]  # Each region's day runs by itself.
    run:
      command: [python3, jobs.py, build, region_sales, "{{job.window.start.iso_date}}",
                --region, "{{job.dimensions.region}}"]
    writes: [shop.mart.region_sales]
    announce_writes: true
    idempotent: true

  rolling_sales:
    trigger:
      table_update:
        table_names: [shop.mart.region_sales]
        partition_by:
          column: day
          start: 2026-01-05          # The first six windows do not wait for days before this.
          tables:
            shop.mart.region_sales: {offsets: [-6, 0], all: {region: [eu, us]}}
    run:
      command: [python3, jobs.py, build, rolling_sales, "{{job.partition}}",
                --start, "{{job.trigger.table_update.shop.mart.region_sales.window.start.iso_date}}",
                --end, "{{job.trigger.table_update.shop.mart.region_sales.window.end.iso_date}}"]
    idempotent: true

  weekly_sales:
    trigger:
      table_update:
        table_names: [shop.mart.region_sales]
        partition_by:
          column: day
          period: week               # A week runs when it has all seven days of both regions.
          tables:
            shop.mart.region_sales: {all: {region: [eu, us]}}
    run:
      command: [python3, jobs.py, build, weekly_sales, "{{job.window.start.iso_date}}",
                --start, "{{job.trigger.table_update.shop.mart.region_sales.window.start.iso_date}}",
                --end, "{{job.trigger.table_update.shop.mart.region_sales.window.end.iso_date}}"]
    idempotent: true
