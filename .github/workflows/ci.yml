name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        # The oldest and the newest that the plugin supports.
        python: ["3.9", "3.14"]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - name: Cache Kubernetes, etcd and Helm
        uses: actions/cache@v4
        with:
          path: ~/.cache/kubectl-unstick-tests
          key: test-tools-${{ hashFiles('tests/support/tools.py') }}
      - run: .ci/run
