name: Check Kandev workflows
description: Annotates mistakes in Kandev workflow files, and sums up which steps a change puts on other settings.
inputs:
  paths:
    description: Files and folders, one on each line.
    default: .
  base:
    description: The commit or branch to compare with. Without one, there is no summary.
    default: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
  deny-warnings:
    description: Whether a warning fails the job too.
    default: "false"
outputs:
  sarif:
    description: The path of the findings as SARIF. It is set also when findings fail the job, but not if the check could not run.
    value: ${{ steps.check.outputs.sarif }}
runs:
  using: composite
  steps:
    - id: sources
      if: env.KANDEV_WORKFLOW == ''
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action-build" --key >>"$GITHUB_OUTPUT"'
    - id: cache
      if: env.KANDEV_WORKFLOW == ''
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/kandev-workflow
        key: ${{ steps.sources.outputs.key }}
    - id: build
      if: env.KANDEV_WORKFLOW == '' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action-build" "$RUNNER_TEMP/kandev-workflow"'
    # Saved before the check, since a job that fails would save nothing.
    - if: steps.build.outcome == 'success'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/kandev-workflow
        key: ${{ steps.sources.outputs.key }}
    - id: check
      shell: bash
      # Inputs reach the script only as variables, so none is read as code.
      run: 'KANDEV_WORKFLOW=${KANDEV_WORKFLOW:-$RUNNER_TEMP/kandev-workflow} "$GITHUB_ACTION_PATH/scripts/action"'
      env:
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_DENY_WARNINGS: ${{ inputs.deny-warnings }}
        EVENT_BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
        EVENT_FORCED: ${{ github.event.forced }}
