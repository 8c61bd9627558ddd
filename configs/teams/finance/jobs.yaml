jobs:
  finance.books:
    description: Books the revenue that sales reports.
    owner: finance-data
    expect_every_seconds: 1d
    trigger:
      table_update: {table_names: [main.sales.revenue]}
    run: {command: [echo, booked]}
