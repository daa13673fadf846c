name: Nightly fuzz

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  fuzz:
    runs-on: ubuntu-latest
    timeout-minutes: 330 # GitHub allows 360
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-go@v7
        with:
          go-version: "1.27"
          check-latest: true
          cache: false # it would keep an older corpus
      # Each night goes on from the inputs that the last one found.
      - uses: actions/cache@v6
        with:
          path: ~/.cache/go-build/fuzz
          key: corpus-${{ github.run_id }}
          restore-keys: corpus-
      - run: make long-fuzz MINUTES=270
      - if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: failing-inputs
          path: "**/testdata/fuzz/"
