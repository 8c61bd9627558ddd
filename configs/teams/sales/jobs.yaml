tables:
  main.sales.orders: {}
  main.sales.revenue: {}

jobs:
  sales.revenue:
    description: Sums the orders.
    owner: sales-data
    tags: [gold]
    trigger:
      table_update: {table_names: [main.sales.orders], wait_after_last_change_seconds: 5s}
    writes: [main.sales.revenue]
    announce_writes: true
    run: {command: [echo, "orders up to {{job.trigger.table_update.version}}"]}
