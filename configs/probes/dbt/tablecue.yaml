# Builds only the dbt models that follow the source tables which changed. Model-written.
# Each table is named SOURCE.TABLE, as in the dbt project. psql connects as PGHOST, PGDATABASE and their like say.
variables:
  listen: {default: "127.0.0.1:8470"}
  seconds: {default: 30}
  psql: {default: psql}
  dbt: {default: dbt}
listen: ${var.listen}

tables:
  shop.orders:
    poll_seconds: ${var.seconds}
    probe: ["${var.psql}", -XAtc, "select max(updated_at) from orders"]
  shop.customers:
    poll_seconds: ${var.seconds}
    probe: ["${var.psql}", -XAtc, "select max(updated_at) from customers"]
  shop.refunds:     # The count also tells of rows that are deleted.
    poll_seconds: ${var.seconds}
    probe: ["${var.psql}", -XAtc, "select count(*), max(updated_at) from refunds"]

jobs:
  build:
    trigger:
      table_update:
        table_names: [shop.orders, shop.customers, shop.refunds]
        wait_after_last_change_seconds: ${var.seconds}     # So one load of several tables makes one build.
    run:
      command: [./build-changed, "${var.dbt}", "{{job.trigger.table_update.updated_tables}}"]
