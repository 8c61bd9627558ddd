# A job that starts when files land in a local folder. The daemon polls the folder, so nothing has to send events.
# Files that are there at the first start begin no run.
#
#   build/tablecue serve --config configs/file-arrival.yaml
#   mkdir configs/inbox && date > configs/inbox/first.csv
#   build/tablecue runs

# file_arrival needs no table. This one, at the same location, only sets how the folder is polled.
tables:
  inbox:
    location: inbox  # Beside this file. For s3://bucket/path, also declare the bucket under `stores`.
    format: files
    poll_seconds: 1
    allow_missing: true  # The folder may be made later.

jobs:
  import_files:
    trigger:
      file_arrival:
        url: inbox
        wait_after_last_change_seconds: 1  # A burst of files makes one run.
    run:
      command: [ls, inbox]
