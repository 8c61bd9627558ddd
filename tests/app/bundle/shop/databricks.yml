bundle:
  name: shop

include:
  - resources/*.yml

variables:
  catalog:
    description: Where the tables are
    default: dev_shop
  timers:
    type: complex
    default: {quiet: 60}
  warehouse:
    lookup: {warehouse: Shared}

artifacts:
  wheel: {type: whl, path: .}

targets:
  dev:
    default: true
    mode: development
    workspace:
      host: https://dev.example.test/?o=1
  prod:
    mode: production
    workspace:
      host: https://prod.example.test
      root_path: /Shared/shop
    variables:
      catalog: shop
    resources:
      jobs:
        revenue:
          timeout_seconds: 7200
          trigger:
            table_update:
              table_names:
                - ${var.catalog}.sales.refunds
                - ${var.catalog}.sales.ORDERS
          parameters:
            - name: mode
              default: strict
