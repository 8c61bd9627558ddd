# A Delta table whose commits arrive as its bucket's events. Point MinIO's webhook, or a forwarder of S3's events, at
# POST /v1/feeds/s3, for created and removed objects. To try it with one event:
#
#   build/tablecue serve --config configs/delta-s3.yaml
#   curl http://127.0.0.1:8470/v1/feeds/s3 -d '{"Records": [{"eventName": "ObjectCreated:Put", "s3": {
#     "bucket": {"name": "lake"},
#     "object": {"key": "sales/orders/_delta_log/00000000000000000001.json", "sequencer": "01"}}}]}'
#   build/tablecue runs

tables:
  shop.sales.orders:
    location: s3://lake/sales/orders  # A new _delta_log/N.json under it is version N.
    format: delta
    source: s3                        # Commits from any other sender start nothing.

jobs:
  load_orders:
    trigger:
      table_update:
        table_names: [shop.sales.orders]
    run:
      # The work is the versions after from_version, up to version. After -1 means the whole table.
      command:
        - echo
        - "loading after {{job.trigger.table_update.from_version}} up to {{job.trigger.table_update.version}}"
    depends_on_past: true  # A failed run holds back later ones until it is retried or resolved.
