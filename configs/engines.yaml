# One job on each engine. tablecue decides when, and the engine does the running: see docs/engines.md.
# Keep the jobs that you need, point them at your servers, and try the names and credentials before you serve:
#
#   build/tablecue check --connect --config configs/engines.yaml
#
# Take a secret from the environment, as in `password: ${env.AIRFLOW_PASSWORD}`, or from a `token_file`.

tables:
  shop.sales.orders: {}

jobs:
  on_airflow:
    trigger: &orders_change
      table_update:
        table_names: [shop.sales.orders]
    run:
      airflow:
        url: http://127.0.0.1:8080
        username: tablecue
        password: change-me
        dag_id: revenue  # Its tasks find the run document in dag_run.conf.
    timeout_seconds: 3600

  on_temporal:
    trigger: *orders_change
    run:
      temporal:
        url: http://127.0.0.1:7243  # The HTTP API, not gRPC's 7233.
        ui_url: http://127.0.0.1:8233
        namespace: default
        workflow_type: revenue  # Its one argument is the run document.
        task_queue: etl

  on_prefect:
    trigger: *orders_change
    run:
      prefect:
        url: http://127.0.0.1:4200/api
        deployment: revenue/production  # FLOW/DEPLOYMENT
    parameters:
      up_to: "{{job.trigger.table_update.version}}"

  on_databricks:
    trigger: *orders_change
    run:
      databricks:
        url: https://workspace.invalid
        token: change-me
        job_id: 123456789
    parameters:
      tables: "{{job.trigger.table_update.updated_tables}}"

  on_kubernetes:
    trigger: *orders_change
    run:
      kubernetes:
        url: https://127.0.0.1:6443
        token_file: /var/run/secrets/kubernetes.io/serviceaccount/token
        ca_file: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt
        namespace: etl
        spec:
          ttlSecondsAfterFinished: 604800  # Longer than tablecue could ever be down.
          template:
            spec:
              containers:
                - name: revenue
                  image: revenue:1.4
                  args: [--up-to, "{{job.trigger.table_update.version}}"]
    max_retries: 2
