# Copies the new and edited rows of a PostgreSQL table. Model-written.
#   psql "$SHOP_DATABASE" -f schema.sql && tablecue serve
variables:
  listen: {default: "127.0.0.1:8470"}
  seconds: {default: 10}
listen: ${var.listen}

tables:
  shop.orders:
    poll_seconds: ${var.seconds}
    probe: [psql, "${env.SHOP_DATABASE}", -XAtc, "select max(updated_at) from orders"]

jobs:
  copy:
    trigger: {table_update: {table_names: [shop.orders]}}
    run:
      command: [psql, "${env.SHOP_DATABASE}", -X, --file=copy.sql, --set=ON_ERROR_STOP=1,
                "--set=since={{job.trigger.table_update.from_value}}"]
