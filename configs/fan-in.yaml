# Three tables fan in to one job. scripts/demo runs this example.
#
#   build/tablecue serve --config configs/fan-in.yaml
#   build/tablecue notify shop.sales.orders --version 1      (then the same for the other two tables)
#   build/tablecue runs

tables:
  shop.sales.orders: {}
  shop.sales.customers: {}
  shop.sales.payments: {}

jobs:
  revenue:
    trigger:
      table_update:
        table_names: [shop.sales.orders, shop.sales.customers, shop.sales.payments]
        condition: ALL_UPDATED             # Every table must have changed,
        wait_after_last_change_seconds: 2  # and then none for this long,
        max_wait_seconds: 60               # unless they never go quiet.
    run:
      # A string runs in /bin/sh, in this file's folder. References reach it through env, so they stay data.
      command: echo "revenue from orders up to version $ORDERS" | tee -a revenue.log
      env:
        ORDERS: "{{job.trigger.table_update.shop.sales.orders.version}}"
    max_retries: 2
    min_retry_interval_millis: 5000
    timeout_seconds: 600
