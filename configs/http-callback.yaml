# A job that is a POST to a service of yours, which reports the outcome when its work is done.
#
#   build/tablecue serve --config configs/http-callback.yaml --var service=http://127.0.0.1:9090
#   build/tablecue notify shop.sales.orders --version 1
#
# The service gets the run document. It may get it twice, always with the same Idempotency-Key header. It answers 2xx
# at once, and later calls back with the document's `key` and the request's Tablecue-Callback-Token header:
#
#   curl http://127.0.0.1:8470/v1/runs/KEY/resolve -H 'Tablecue-Callback-Token: TOKEN' -d '{"state": "succeeded"}'

variables:
  service: http://127.0.0.1:9090

tables:
  shop.sales.orders: {}

jobs:
  export:
    trigger:
      table_update:
        table_names: [shop.sales.orders]
    run:
      http:
        url: "${var.service}/exports?up_to={{job.trigger.table_update.version}}"
        headers: {X-Requested-By: "{{job.name}}"}
        wait_for_callback: true
    timeout_seconds: 3600  # With no callback by then, the run is `unknown` and blocks the job until it is resolved.
