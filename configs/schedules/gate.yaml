# Publish only what the quality check has passed.
#
#   build/tablecue serve --config configs/schedules/gate.yaml
#   build/tablecue notify orders --version 1      (it is published)
#   build/tablecue notify orders --version 2      (the check fails, so it is not)
#   build/tablecue notify orders --version 3      (2 and 3 are published together)

tables:
  orders: {}

jobs:
  check:
    trigger:
      table_update: {table_names: [orders]}
    run:
      command: echo "checking version $VERSION"; test "$VERSION" != 2  # Version 2 stands for bad data.
      env:
        VERSION: "{{job.trigger.table_update.version}}"

  publish:
    trigger:
      table_update: {table_names: [orders], passed: [check]}
    run:
      # It must read the table as of this version, since the newest may be one that the check has rejected.
      command: [echo, "publishing orders as of version {{job.trigger.table_update.version}}"]
