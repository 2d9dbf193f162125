name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v4
        with:
          node-version: "24"
      - name: Install actionlint
        run: GOBIN="$PWD/.ci/tools/actionlint/bin" go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
      # Outside test data is not ours to publish, and no test may skip in CI.
      - name: Fetch the outside test data into ../shared
        env:
          ARCHIVE: ${{ vars.SHARED_DATA_URL }}
        run: |
          : "${ARCHIVE:?set the repository variable SHARED_DATA_URL; see CONTRIBUTING.md}"
          curl --fail --silent --show-error --location "$ARCHIVE" | tar -xz -C ..
      - run: bash .ci/run
