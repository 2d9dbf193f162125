name: Slipmark
description: Refuse a change whose reviews no longer match its files, or the decisions behind them.
branding:
  icon: check-square
  color: green

inputs:
  dir:
    description: The folder of verdict records.
    default: .slipmark/attestations
  require:
    description: Paths that need a passing verdict, one on each line.
    default: ""
  working-directory:
    description: Where to run the gate.
    default: .
  scope:
    description: With `changed`, refuse only over files that the branch touches and warn of the rest.
    default: ""
  coverage-base:
    description: Every file changed since this ref needs a passing verdict. Needs fetch-depth 0.
    default: ""
  coverage-ignore:
    description: Globs that coverage-base leaves out, one on each line.
    default: ""
  policy-from:
    description: The ref to read the policy from, or working-tree. By default, the base branch.
    default: ""
  require-signed:
    description: With `true`, a verdict counts only if a trusted signer signed it.
    default: "false"
  trusted-signers:
    description: Identity patterns, one on each line.
    default: ""
  github-token:
    description: Lets the agent-context guard call GitHub's Markdown renderer.
    default: ${{ github.token }}
  fail-on-refusal:
    description: With `false`, a refusal or an unreachable ledger is a warning.
    default: "true"
  slipmark-url:
    description: Your team's Slipmark server, for verdicts that cite decisions.
    default: ""
  slipmark-token:
    description: A token for that server, from a secret.
    default: ""
  cloud:
    description: With `true`, also send the run to your team's server.
    default: "false"
  cloud-url:
    description: Where to send the run, if not to slipmark-url.
    default: ""

outputs:
  result:
    description: passed or refused.
    value: ${{ steps.gate.outputs.result }}
  proof-url:
    description: The run's proof page, if it was sent to a server.
    value: ${{ steps.gate.outputs.proof-url }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v7
      with:
        python-version: "3.12"
        update-environment: false
    - id: gate
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      # Inputs travel as variables, never as shell text. -I keeps the repository off the import path.
      # Without update-environment, Python finds its own library only in a hosted runner's tool cache.
      run: |
        export LD_LIBRARY_PATH="${PYTHON%/*/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        "$PYTHON" -I "$GITHUB_ACTION_PATH/action/run.py"
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        INPUT_DIR: ${{ inputs.dir }}
        INPUT_REQUIRE: ${{ inputs.require }}
        INPUT_SCOPE: ${{ inputs.scope }}
        INPUT_COVERAGE_BASE: ${{ inputs.coverage-base }}
        INPUT_COVERAGE_IGNORE: ${{ inputs.coverage-ignore }}
        INPUT_POLICY_FROM: ${{ inputs.policy-from }}
        INPUT_REQUIRE_SIGNED: ${{ inputs.require-signed }}
        INPUT_TRUSTED_SIGNERS: ${{ inputs.trusted-signers }}
        INPUT_GITHUB_TOKEN: ${{ inputs.github-token }}
        INPUT_FAIL_ON_REFUSAL: ${{ inputs.fail-on-refusal }}
        INPUT_SLIPMARK_URL: ${{ inputs.slipmark-url }}
        INPUT_SLIPMARK_TOKEN: ${{ inputs.slipmark-token }}
        INPUT_CLOUD: ${{ inputs.cloud }}
        INPUT_CLOUD_URL: ${{ inputs.cloud-url }}
