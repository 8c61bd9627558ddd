# One configuration for several environments, with each team's jobs in a file of its own.
#
#   build/tablecue serve --config configs/variables/tablecue.yaml --var catalog=staging
#   build/tablecue notify staging.sales.orders --version 1
#   build/tablecue runs
#
# After an edit to any of the files, `build/tablecue reload` applies all of them or none.

variables:
  catalog:
    description: Set it with --var catalog=NAME, or BUNDLE_VAR_catalog in the environment
    default: dev
  orders: ${var.catalog}.sales.orders

instance: ${var.catalog}  # It goes into every run's key, so two environments never share one.
data_dir: data/${var.catalog}

include: [jobs/*.yaml]

tables:
  ${var.orders}: {}
