# A nightly campaign for GitHub Actions: four shards that resume from the cache, and one report.
# It expects a checkout of quantcheck; add --plugin or --kernel to the fuzz command.
name: fuzz

on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  fuzz:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 330
    strategy:
      fail-fast: false
      matrix:
        shard: [0, 1, 2, 3]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: shard-${{ matrix.shard }}
          key: fuzz-${{ matrix.shard }}-${{ github.run_id }}
          restore-keys: fuzz-${{ matrix.shard }}-
      # A finding exits with 1. It fails the report below, so that this job still saves its cache.
      - run: >
          ./run fuzz --time 5h --shard ${{ matrix.shard }}/4 --workdir shard-${{ matrix.shard }}
          || test $? = 1
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: shard-${{ matrix.shard }}
          path: |
            shard-${{ matrix.shard }}
            !shard-${{ matrix.shard }}/inputs

  report:
    needs: fuzz
    if: always()
    runs-on: ubuntu-latest
    container: debian:12
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
      - run: ./run merge shard-* --out all --html all/report.html
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: findings
          path: all
