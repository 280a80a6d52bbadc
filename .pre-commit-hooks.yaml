- id: kandev-workflow
  name: Check Kandev workflows
  description: Reports errors, and where a task may run on the wrong model.
  # pre-commit's own Rust support cannot install from a workspace.
  language: script
  entry: scripts/pre-commit-hook
  files: \.(ya?ml|json)$|(^|/)kandev-workflow\.toml$
  require_serial: true
