name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: torch ${{ matrix.torch }}, Python ${{ matrix.python }}
    runs-on: ubuntu-latest
    # The hosted runners no longer offer the oldest Pythons.
    container: python:${{ matrix.python }}-bullseye
    strategy:
      fail-fast: false
      matrix:
        include:
          - {torch: "1.0.1", python: "3.6"}
          - {torch: "1.2.0", python: "3.7"}
          - {torch: "1.6.0", python: "3.6"}
          - {torch: "1.8.1", python: "3.8"}
          - {torch: "1.13.1", python: "3.8"}
          - {torch: "2.13.0", python: "3.11"}
          - {torch: "2.16.0", python: "3.13"}
    steps:
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory '*'
      - run: python tests/matrix.py --strict ${{ matrix.torch }}
      - if: matrix.torch == '2.13.0'
        run: bash .ci/lint .envs/torch-2.13.0/bin/python
