name: CI
on:
  push:
    branches: [main]
  pull_request:
  merge_group:
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v6
        with:
          node-version: "24"
      - name: Install actionlint
        run: GOBIN="$PWD/.ci/tools/actionlint/bin" go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
      # Outside test data is not ours to publish. A fork has none, and skips the tests that need it.
      - name: Fetch the outside test data into ../shared
        if: vars.SHARED_DATA_URL != ''
        shell: bash
        env:
          ARCHIVE: ${{ vars.SHARED_DATA_URL }}
        run: curl --fail --silent --show-error --location "$ARCHIVE" | tar -xz -C ..
      - run: bash .ci/run
        env:
          WITHOUT_SHARED_DATA: ${{ vars.SHARED_DATA_URL == '' }}
