# The configuration that data/ was written under. scripts/make-fixture makes data/ and replies.json from it.
listen: 127.0.0.1:0
retention_days: 36500  # Nothing in the fixture may expire.
tables:
  orders: {}
  events: {}
  sparse: {}
  remade: {}
  days: {}
  sums: {}
  delta: {location: "s3://lake/delta"}
  # A digest of the location is stored, so it must read the same wherever the folder is: start the daemon in it.
  local: {location: /proc/self/cwd/lake}
jobs:
  reads:
    trigger: {table_update: {table_names: [local]}}
    run: {command: ["true"], working_dir: /}
  succeeds:
    trigger: {table_update: {table_names: [orders]}}
    run: {command: [echo, "{{job.parameters.greeting}}"], working_dir: /}
    parameters: {greeting: hello}
  fails:
    trigger: {table_update: {table_names: [events]}}
    run: {command: "echo broken; exit 3", working_dir: /, env: {MODE: strict}}
  vanishes:
    trigger: {table_update: {table_names: [delta]}}
    run: {command: [sleep, "600"], working_dir: /}
  retries:
    trigger: {table_update: {table_names: [sparse]}}
    run: {command: ["false"], working_dir: /}
    max_retries: 1
    min_retry_interval_millis: 1
  daily:
    trigger: {table_update: {table_names: [orders, days], condition: ALL_UPDATED, partition_by: day}}
    run: {command: ["true"], working_dir: /}
    writes: [sums]
    announce_writes: true
    webhook_notifications: {on_trigger_error: [{url: "http://127.0.0.1:1/"}]}  # Nothing listens, so its alert stays unsent.
  held:
    trigger: {table_update: {table_names: [orders, remade], condition: ALL_UPDATED}}
    run: {command: ["true"], working_dir: /}
