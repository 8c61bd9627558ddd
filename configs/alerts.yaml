# Mail and a chat message when the job fails for good, or its table is dropped or out of reach.
#
#   export SMTP_PASSWORD=... CHAT_WEBHOOK_URL=https://...
#   build/tablecue serve --config configs/alerts.yaml --var mail_server=smtp://mail.example.com:587
#   build/tablecue notify shop.sales.orders --version 1
#
# The job fails on purpose. Its two retries are silent, and then one alert goes out.

variables:
  mail_server: smtp://127.0.0.1:587

smtp:
  url: ${var.mail_server}
  from: tablecue <tablecue@example.com>
  username: tablecue  # With a login, nothing is sent unless the server takes STARTTLS.
  password: ${env.SMTP_PASSWORD}

tables:
  shop.sales.orders: {}

jobs:
  revenue:
    trigger:
      table_update:
        table_names: [shop.sales.orders]
    run:
      command: ["false"]
    max_retries: 2
    # on_failure also stands in for on_trigger_error and on_late, which have no list here.
    email_notifications:
      on_failure: [data-team@example.com]
    webhook_notifications:
      gather_seconds: 600  # The first failure goes at once, and those of the next ten minutes as one message.
      on_failure:
        - url: ${env.CHAT_WEBHOOK_URL}
          format: slack  # Or teams, discord, pagerduty, json.
