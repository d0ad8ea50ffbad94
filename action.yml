name: Twinrun
description: Runs your checks before and after a dependency upgrade, in sandboxes on the runner, and writes what differs to the job summary.
branding:
  icon: git-pull-request
  color: green
inputs:
  command:
    description: "`verify` or `audit`"
    default: verify
  path:
    description: The project's folder
    default: .
  args:
    description: Further flags, parted by spaces, such as `--bisect` or `--outdated`. Unless they name a change, it is the pull request's.
    default: ""
  inconclusive:
    description: "`fail` or `pass`: what the step does when the answer is neither `verified` nor `regression`"
    default: fail
outputs:
  result:
    description: The answer, an audit's verdict, `skipped` when there is nothing to verify, or `failed`
    value: ${{ steps.run.outputs.result }}
  folder:
    description: A folder with `receipt.json` and `run.html`
    value: ${{ steps.run.outputs.folder }}
runs:
  using: composite
  steps:
    - id: prepare
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
      run: bash "$GITHUB_ACTION_PATH/scripts/action/prepare.sh"
    - id: release
      shell: bash
      env:
        REPOSITORY: ${{ github.action_repository }}
      run: bash "$GITHUB_ACTION_PATH/scripts/action/download.sh"
    - id: cache
      if: steps.release.outputs.found != 'true'
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/twinrun-program
        key: ${{ steps.prepare.outputs.key }}
    - if: steps.release.outputs.found != 'true' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      # From its own folder, so that the project's choice of Rust does not apply.
      run: cd "$GITHUB_ACTION_PATH" && cargo install --locked --path . --root "$RUNNER_TEMP/twinrun-program"
    - if: steps.release.outputs.found != 'true' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/twinrun-program
        key: ${{ steps.prepare.outputs.key }}
    - id: run
      shell: bash
      env:
        INPUT_PROGRAM: ${{ runner.temp }}/twinrun-program/bin/twinrun
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_PATH: ${{ inputs.path }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_INCONCLUSIVE: ${{ inputs.inconclusive }}
      run: node "$GITHUB_ACTION_PATH/scripts/action/run.js"
