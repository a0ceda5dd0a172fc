# Save as .github/workflows/rdma.yml. WEFT_URL is where you keep the archive.
name: RDMA
on: [push, pull_request]
jobs:
  test:
    runs-on: ubuntu-24.04
    env:
      WEFT_URL: ${{ vars.WEFT_URL }}
    steps:
      - uses: actions/checkout@v4
      - run: |
          sudo apt-get update && sudo apt-get install -y ibverbs-providers ibverbs-utils
          mkdir weft && curl -fsSL "$WEFT_URL" | tar -xz -C weft --strip-components=1
          weft/bin/weft doctor
          weft/bin/weft run --strict --timeout 10min --out results --pair -- ibv_rc_pingpong -g 3
      - if: failure()
        uses: actions/upload-artifact@v4
        with: {name: weft-results, path: results}
