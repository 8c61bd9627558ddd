# Two teams on one daemon, each with its own files and its own token. See docs/teams.md.
#   export ADMIN_TOKEN=$(openssl rand -hex 32) SALES_TOKEN=$(openssl rand -hex 32) FINANCE_TOKEN=$(openssl rand -hex 32)
#   tablecue serve --config configs/teams/tablecue.yaml
#   TABLECUE_TOKEN=$SALES_TOKEN tablecue jobs
teams:
  sales: {include: [sales/*.yaml], jobs: ["sales.*"]}
  finance: {include: [finance/*.yaml], jobs: ["finance.*"]}

auth:
  tokens:
    - {name: platform, token: "${env.ADMIN_TOKEN}", scope: operate}
    - {name: sales, token: "${env.SALES_TOKEN}", scope: operate, jobs: ["sales.*"]}
    - {name: finance, token: "${env.FINANCE_TOKEN}", scope: operate, jobs: ["finance.*"]}
