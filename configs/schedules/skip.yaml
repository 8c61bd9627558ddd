# Skip a backlog, and redo all since a version.
#
#   build/tablecue serve --config configs/schedules/skip.yaml
#   build/tablecue pause mail
#   build/tablecue notify orders --version 50
#   build/tablecue skip mail                                  (nothing is sent for the versions up to 50)
#   build/tablecue resume mail
#   build/tablecue notify orders --version 51                 (a run for 51 alone)
#   build/tablecue run mail --from-version orders=40 --wait   (a run for 41 to 51)

tables:
  orders: {}

jobs:
  mail:
    trigger:
      table_update: {table_names: [orders]}
    run:
      command: echo "mailing the orders after version $FROM, up to $TO"
      env:
        FROM: "{{job.trigger.table_update.from_version}}"
        TO: "{{job.trigger.table_update.version}}"
