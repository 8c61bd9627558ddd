# Three ways to join triggers with all_of and any_of.
#
#   build/tablecue serve --config configs/schedules/and-or.yaml
#   build/tablecue notify a --version 1
#   build/tablecue why either

tables:
  a: {}
  b: {}
  c: {}
  orders: {}
  prices: {}

jobs:
  either:  # (a and b) or c
    trigger:
      any_of:
        - table_update: {table_names: [a, b], condition: ALL_UPDATED}
        - table_update: {table_names: [c]}
    run:
      command: [echo, "changed: {{job.trigger.table_update.updated_tables}}"]

  morning:  # At 06:00, once the data is in. If that comes at 15:00, it runs at 15:00.
    trigger:
      all_of:
        - schedule: {cron: "0 6 * * *", time_zone: Europe/Berlin}
        - table_update: {table_names: [orders]}
    run:
      command: [echo, "the report of {{job.scheduled_at.iso_date}}, up to version {{job.trigger.table_update.version}}"]

  fresh:  # On a change, or at the latest every six hours: at 00:00, 06:00, 12:00 and 18:00 UTC.
    trigger:
      any_of:
        - table_update: {table_names: [prices]}
        - periodic: {interval: 6, unit: HOURS}
    run:
      command: [echo, "refreshing prices, in a {{job.trigger.type}} run"]
