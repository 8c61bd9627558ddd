# One token for a sender that may speak for some tables only, and one for the operator.
#
#   build/tablecue serve --config configs/tokens.yaml
#   TABLECUE_TOKEN=example-sender build/tablecue notify shop.sales.orders --version 1
#   TABLECUE_TOKEN=example-operator build/tablecue runs
#
# These defaults are public. Before you listen beyond loopback, add `tls`, and set BUNDLE_VAR_sender_token and
# BUNDLE_VAR_operator_token to values from `openssl rand -hex 32`.

variables:
  sender_token: {default: example-sender}
  operator_token: {default: example-operator}

auth:
  tokens:
    - token: ${var.sender_token}
      scope: ingest
      tables: ["shop.sales.*"]
    - token: ${var.operator_token}
      scope: operate

tables:
  shop.sales.orders: {}

jobs:
  report:
    trigger:
      table_update:
        table_names: [shop.sales.orders]
    run:
      command: [echo, "reporting up to {{job.trigger.table_update.version}}"]
