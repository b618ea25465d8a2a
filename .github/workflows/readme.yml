# The README's commands on each system. This workflow has not run yet.
name: README

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  with-make:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, macos-15-intel]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: make demo
      - run: make test
      - run: .venv/bin/oarlock init configs/penguins/penguins.csv --target species -o table.yaml
      - run: .venv/bin/oarlock train table.yaml --save-dir table
      - run: .venv/bin/oarlock predict table configs/penguins/penguins.csv -o scores.csv

  # PowerShell fails a step only for its last command, so each has a step of its own.
  windows:
    runs-on: windows-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: py -3.13 -m venv .venv
      - run: .venv\Scripts\pip install -e ".[dev]"
      - run: .venv\Scripts\oarlock train lenet
      - run: .venv\Scripts\pytest -n auto -m "not slow"
      - run: .venv\Scripts\oarlock init configs\penguins\penguins.csv --target species -o table.yaml
      - run: .venv\Scripts\oarlock train table.yaml --save-dir table
      - run: .venv\Scripts\oarlock predict table configs\penguins\penguins.csv -o scores.csv
