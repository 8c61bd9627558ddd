# Included by ../tablecue.yaml, whose variables and tables it shares.

jobs:
  daily_totals: &on_orders
    trigger:
      table_update:
        table_names: ["${var.orders}"]
    parameters:
      target: ${var.catalog}.reports.daily_totals
    run:
      command: [echo, "writing {{job.parameters.target}}"]

  top_products:
    <<: *on_orders  # The same job, but for what follows.
    parameters:
      target: ${var.catalog}.reports.top_products
