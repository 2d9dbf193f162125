- id: slipmark-verify
  name: slipmark verify
  description: Refuse a commit whose recorded reviews no longer match its files.
  entry: slipmark verify
  language: python
  # A verdict goes stale when its file is deleted too, and pre-commit lists no deleted files.
  always_run: true
  pass_filenames: false
  stages: [pre-commit, pre-push, manual]
  minimum_pre_commit_version: "3.2.0"
