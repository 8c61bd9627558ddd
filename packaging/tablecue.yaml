# The configuration of the tablecue service. The manual and examples are in share/doc/tablecue.
# `systemctl reload tablecue` applies a change.

# To listen beyond loopback, add `auth` and `tls`.
listen: 127.0.0.1:8470
data_dir: /var/lib/tablecue/data

# Declare tables and jobs here, or in files of their own.
include: conf.d/*.yaml

# tables:
#   main.sales.orders: {}
# jobs:
#   revenue:
#     trigger:
#       table_update: {table_names: [main.sales.orders], wait_after_last_change_seconds: 60}
#     run:
#       command: [/usr/local/bin/revenue, "{{job.trigger.table_update.version}}"]
#       working_dir: /var/lib/tablecue    # The default is this file's folder, which the service cannot write to.
