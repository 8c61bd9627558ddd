# Yesterday's finance run starts as soon as three teams' tables are in. At 09:00 in Berlin it runs with what there is,
# is told what is missing, and pages someone.
#
#   build/tablecue serve --config configs/schedules/deadline.yaml --var pager=https://...
#   build/tablecue notify sales --version 1 --partition day=$(date -d yesterday +%F)
#   build/tablecue why finance

variables:
  pager: http://127.0.0.1:9090/page

tables:
  sales: {}
  refunds: {}
  costs: {}

jobs:
  finance:
    trigger:
      table_update: {table_names: [sales, refunds, costs], condition: ALL_UPDATED}
      partition_by: {column: day, period: day, time_zone: Europe/Berlin}
    # A day is due at the first 09:00 after its end. What comes after its run is late data, and runs it again.
    deadline: {cron: "0 9 * * *", time_zone: Europe/Berlin, then: run}
    run:
      command: [cat]  # Prints the run document, whose `missing` lists the tables that were not in.
    webhook_notifications:
      on_late:
        - url: ${var.pager}
