# A nightly VACUUM, and a job that runs only by hand.
#
#   build/tablecue simulate --config configs/schedules/vacuum.yaml --since 2026-03-28 --until 2026-03-31
#   build/tablecue serve --config configs/schedules/vacuum.yaml
#   build/tablecue run rebuild --wait

jobs:
  vacuum:
    trigger:
      # Each window begins where the last one ended, also after an outage and on the nights when the clocks change.
      schedule: {cron: "30 2 * * *", time_zone: Europe/Berlin}
    run:
      command: [echo, "VACUUM what changed from {{job.window.start}} to {{job.window.end}}"]

  rebuild:  # It has no trigger, so only `tablecue run` starts it.
    run:
      command: [echo, "rebuilding the indexes, in a {{job.trigger.type}} run"]
