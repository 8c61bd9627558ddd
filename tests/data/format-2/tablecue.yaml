# The configuration that data/ and backup/ were written under. scripts/make-fixture adds the rest of this folder.
# LAKE is the path of lake/, STARTS that of a file in which commands note their starts, and RECEIVER a server's address.
listen: 127.0.0.1:0
retention_days: 36500  # Nothing in the fixture may expire.
variables:  # The fixture's first daemon had other values. Under these, time alone starts nothing until 2099.
  slots: 0
  deadline: "0 0 0 1 1 ? 2099"
pools:
  closed: {slots: "${var.slots}"}
teams:
  sales: {include: [sales/*.yaml], jobs: ["sales.*"]}
# A location is stored, so it must read the same wherever the folder is: start the daemon in it.
discover:
  - {under: /proc/self/cwd/lake/found, name: "found.{table}"}
tables:
  orders: {}
  events: {}
  sparse: {}
  remade: {}
  days: {}
  sums: {}
  regions: {}
  checked: {}
  traced: {}
  delta: {location: "s3://lake/delta"}
  inbox: {location: "s3://lake/inbox", format: files}
  local: {location: /proc/self/cwd/lake/local}
  landing: {location: /proc/self/cwd/lake/landing, format: files}
  iceberg: {location: /proc/self/cwd/lake/iceberg, format: iceberg}
  probed: {probe: {command: [cat, "${env.LAKE}/watermark"], working_dir: /}}
views:
  either: {depends_on: [orders, events]}
jobs:
  succeeds:
    trigger: {table_update: {table_names: [orders]}}
    run: &note
      command: 'echo $TABLECUE_JOB $TABLECUE_PARTITION $TABLECUE_ATTEMPT | tee -a "$FILE"'
      env: {FILE: "${env.STARTS}"}
      working_dir: /
    parameters: {greeting: hello}
  fails:
    trigger: {table_update: {table_names: [events]}}
    run: {command: "echo broken; exit 3", working_dir: /}
    webhook_notifications: {on_failure: ["${env.RECEIVER}/alerts"]}
  vanishes:  # A run whose shim dies is unknown.
    trigger: {table_update: {table_names: [delta]}}
    run:
      <<: *note
      command: 'echo $TABLECUE_JOB $TABLECUE_ATTEMPT >> "$FILE"; [ -e "$FILE.fail" ] || exit 0; kill -9 $PPID'
  retries:  # Its first attempt fails only once the pool has closed.
    trigger: {table_update: {table_names: [sparse]}}
    run:
      <<: *note
      command: >-
        echo $TABLECUE_JOB $TABLECUE_ATTEMPT >> "$FILE"; [ $TABLECUE_ATTEMPT = 1 ] || exit 0;
        until [ -e "$FILE.fail" ]; do sleep 0.05; done; exit 1
    pool: closed
    max_retries: 1
  posts:
    run: {http: {url: "${env.RECEIVER}/runs"}}
    pool: closed
  held:
    trigger: {table_update: {table_names: [either, remade], condition: ALL_UPDATED, wait_after_last_change_seconds: 1}}
    run: *note
  daily:
    trigger: {table_update: {table_names: [orders, days], condition: ALL_UPDATED, partition_by: day}}
    run: *note
    writes: [sums]
    announce_writes: true
    pool: closed
  totals:
    trigger: {table_update: {table_names: [sums], partition_by: day}}
    run: *note
  regional:
    trigger: {table_update: {table_names: [regions, days], condition: ALL_UPDATED, partition_by: [region, day]}}
    run: *note
  check:
    trigger: {table_update: {table_names: [checked]}}
    run: *note
    pool: closed
  publish:
    trigger: {table_update: {table_names: [checked], passed: [check]}}
    run: *note
  ticks:
    trigger: {schedule: {every_seconds: 1}}
    run: {command: ["true"], working_dir: /}
  yearly:
    trigger: {schedule: {quartz_cron_expression: "0 0 0 1 1 ? 2020-2022,2099"}}
    run: *note
  late:
    trigger: {table_update: {table_names: [traced]}}
    deadline: {quartz_cron_expression: "${var.deadline}", then: run}
    run: *note
  loads:
    trigger: {table_update: {table_names: [inbox]}}
    run: *note
    writes: [regions]
  imports:
    trigger: {table_update: {table_names: [landing]}}
    run: *note
  reads:
    trigger: {table_update: {table_names: [local], partition_by: day}}
    run: *note
  snapshots:
    trigger: {table_update: {table_names: [iceberg]}}
    run: *note
  copies:
    trigger: {table_update: {table_names: [probed]}}
    run: *note
  "compact.${each.table}":
    for_each: {tables: "found.*"}
    trigger: {table_update: {table_names: ["${each}"]}}
    run: *note
