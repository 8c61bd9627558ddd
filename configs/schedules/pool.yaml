# At most three jobs on the warehouse, finance first, and none on Sunday night.
#
#   build/tablecue serve --config configs/schedules/pool.yaml
#   build/tablecue notify orders --version 1
#   build/tablecue pools

pools:
  warehouse:
    slots: 3
    closed:  # From 22:00 on Sunday to 06:00 on Monday. What is running by then goes on.
      - {cron: "0 22 * * SUN", time_zone: Europe/Berlin, for_seconds: 28800}

tables:
  orders: {}
  ledger: {}

jobs:
  churn: &report
    trigger:
      table_update: {table_names: [orders]}
    pool: warehouse
    run:
      command: echo "$TABLECUE_JOB has the warehouse"; sleep 5
  forecast: *report
  marketing: *report
  stock: *report

  finance:
    <<: *report
    trigger:
      table_update: {table_names: [ledger]}
    priority: 10  # It takes the next free slot, however long the others have waited.
