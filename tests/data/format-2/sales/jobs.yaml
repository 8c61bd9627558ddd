jobs:
  sales.report:
    description: The day's sales
    owner: sales-data
    tags: {tier: gold}
    trigger: {table_update: {table_names: [orders]}}
    run: {command: 'echo $TABLECUE_JOB $TABLECUE_ATTEMPT >> "$FILE"', env: {FILE: "${env.STARTS}"}, working_dir: /}
