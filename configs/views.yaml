# A job that watches a view runs when any table under the view changes, through any depth of views.
#
#   build/tablecue serve --config configs/views.yaml
#   build/tablecue notify shop.web.clicks --version 1
#   build/tablecue runs

tables:
  shop.web.clicks: {}
  shop.web.searches: {}
  shop.sales.customers: {}

views:
  # Either list what a view reads,
  shop.web.events:
    depends_on: [shop.web.clicks, shop.web.searches]
  # or give its SQL. The short name `events` takes the view's own catalog and schema.
  shop.web.customer_activity:
    sql: |
      SELECT c.region, count(*) AS event_count
      FROM events e JOIN shop.sales.customers c ON c.id = e.customer_id
      GROUP BY c.region

jobs:
  dashboard:
    trigger:
      table_update:
        table_names: [shop.web.customer_activity]
        min_time_between_triggers_seconds: 10  # What arrives sooner gathers into one later run.
    run:
      # A list runs with no shell. The reference names the tables that changed, not the view.
      command: [echo, "refreshing for", "{{job.trigger.table_update.updated_tables}}"]
