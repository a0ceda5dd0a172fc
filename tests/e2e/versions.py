"""What differs between the programs of Debian 12 and 13."""

import pathlib
import subprocess


def says(word, *command):
    done = subprocess.run(command, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return word in done.stdout


# A provider's file name ends with its release.
RDMA_CORE = tuple(map(int, pathlib.Path("/usr/lib/x86_64-linux-gnu/libefa.so.1").resolve()
                      .name.split(".")[-2:]))
LIBEFA_LEAKS_UARS = RDMA_CORE <= (55, 0)
# The statuses for a missing reverse AH, and for a wrong rkey.
EFA_STATUSES = (21, 21) if RDMA_CORE[0] == 44 else (11, 10)
# One that was built with MPI expects a launcher.
UCX_PERFTEST = "ucx_perftest" + " -P 0" * says("-P <", "ucx_perftest", "-h")
# libfabric 2 prefers efa-direct, whose messages are single packets.
WHOLE_EFA_FABRIC = " -f efa" * says("-f <fabric>", "fi_pingpong", "-h")
# Open MPI 5 refuses to be kept to loopback. On one machine it starts no daemons.
MPI_ON_LOOPBACK = ["--mca", "oob_tcp_if_include", "lo"] * says(") 4.", "mpirun.openmpi", "-V")
# Wireshark 4.4 runs no Lua for root.
TSHARK_WITH_LUA = ["unshare", "--map-user=1000", "tshark"]
