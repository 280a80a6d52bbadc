name: Check Kandev workflows
description: Annotates mistakes in Kandev workflow files, and sums up which steps a change puts on other settings.
inputs:
  paths:
    description: Files and folders, one on each line.
    default: .
  base:
    description: The commit or branch to compare with. Without one, there is no summary.
    default: ${{ github.event.pull_request.base.sha }}
  deny-warnings:
    description: Whether a warning fails the job too.
    default: "false"
runs:
  using: composite
  steps:
    - shell: bash
      # Inputs reach the script only as variables, so none is read as code.
      run: '"$GITHUB_ACTION_PATH/scripts/action"'
      env:
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_DENY_WARNINGS: ${{ inputs.deny-warnings }}
