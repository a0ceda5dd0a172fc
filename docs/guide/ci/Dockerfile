# Build it in a folder that holds the archive. The container needs no privileges.
FROM debian:13
RUN apt-get update && apt-get install -y --no-install-recommends ibverbs-providers ibverbs-utils
COPY weft-*-linux-x86_64.tar.gz /tmp/weft.tar.gz
RUN tar -xzf /tmp/weft.tar.gz -C /usr/local --strip-components=1 --keep-directory-symlink
USER nobody
CMD weft run --pair -- ibv_rc_pingpong -g 3
