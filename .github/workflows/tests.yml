name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, windows-11-arm, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - name: Tests
        run: python scripts/test --numprocesses auto
      - name: Tables on MPS
        if: ${{ !cancelled() && runner.os == 'macOS' }}
        run: .venv-test/bin/webnn-py test wpt_cases --device gpu:mps
