- id: preflight
  name: preflight
  description: Check that every image that the manifest lists exists, is tracked and decodes.
  # A user's args replace the hook's, so the fixed flags stand in the entry.
  entry: preflight check --quiet --no-write --git --staged
  language: python
  # A commit that only deletes an image passes no file name, and must be checked too.
  pass_filenames: false
  always_run: true
  # Otherwise a pass would hide how many files were skipped.
  verbose: true
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: "3.2.0"
