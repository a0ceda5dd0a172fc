# Add to .gitlab-ci.yml. WEFT_URL is where you keep the archive.
rdma:
  image: debian:13
  script:
    - apt-get update && apt-get install -y curl ibverbs-providers ibverbs-utils
    - mkdir weft && curl -fsSL "$WEFT_URL" | tar -xz -C weft --strip-components=1
    - weft/bin/weft doctor
    - weft/bin/weft run --strict --timeout 10min --out results --pair -- ibv_rc_pingpong -g 3
  artifacts:
    when: always
    paths: [results]
    reports: {junit: results/junit.xml}
