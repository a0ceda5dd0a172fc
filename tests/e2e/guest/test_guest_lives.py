"""Machines that reboot, quit and come back while the fabric runs, and devices behind an IOMMU."""

import os
import re
import select
import shlex
import subprocess

import pytest

from guests import CACHE, PATIENCE, Guests

pytestmark = pytest.mark.full

# What a user would do in a VM of their own: load the stock drivers, and set the address.
INIT = """#!/bin/busybox sh
/bin/busybox mkdir -p /proc /host /lib/modules
/bin/busybox mount -t proc proc /proc
for module in /boot/*.ko; do insmod $module; done
mount -t 9p -o trans=virtio,ro,cache=loose,msize=512000 root /host
mount -t 9p -o trans=virtio,ro,cache=loose,msize=512000 modules /lib/modules
mount -t sysfs sysfs /host/sys
mount -t devtmpfs dev /host/dev
modprobe mlx5_core
modprobe mlx5_ib
ip link set eth0 mtu 9000 up
ip address add $address/24 dev eth0
until grep -q :ffff: /host/sys/class/infiniband/mlx5_0/ports/1/gids/3; do sleep 0.1; done
stty -echo
echo attached
exec sh
"""


class OwnMachine:
    """A QEMU that Weft did not start, with a shell on its console."""

    def __init__(self, weft, arguments, address):
        image = max(CACHE.glob("guest-*/qemu")).parent
        (weft.directory / weft.write("init", INIT)).chmod(0o755)
        initramfs = weft.directory / f"{address}.cpio"
        initramfs.write_bytes((image / "initramfs").read_bytes() + subprocess.check_output(
            ["cpio", "--quiet", "-o", "-H", "newc"], input=b"init\n", cwd=weft.directory))
        shares = [word for tag, path in (("root", "/"), ("modules", image / "modules")) for word in
                  ("-virtfs", f"local,path={path},mount_tag={tag},security_model=none,readonly=on,"
                              "multidevs=remap")]
        self.process = subprocess.Popen(
            [image / "qemu", "-machine", "q35", "-cpu", "max,la57=off", "-nodefaults", "-display",
             "none", "-serial", "stdio", "-kernel", image / "kernel", "-initrd", initramfs,
             "-append", f"console=ttyS0 quiet mitigations=off no_timer_check address={address}",
             *shares, *shlex.split(arguments)],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, env=weft.environment)
        self.read_until("attached")

    def type(self, line):
        self.process.stdin.write(f"{line}\n".encode())

    def read_until(self, pattern):
        shown = ""
        while not re.search(pattern, shown):
            assert select.select([self.process.stdout], [], [], PATIENCE)[0], shown
            more = os.read(self.process.stdout.fileno(), 4096)
            assert more, shown
            shown += more.decode(errors="replace")
        return shown


def test_a_machine_of_ones_own_reboots_quits_and_attaches_again(weft):
    weft("run", "--vm", "--", "true", timeout=8 * PATIENCE).expect(0)  # Fetches QEMU and a kernel.
    server = weft.start("serve", "--set", "host.a.iommu=true")
    server.wait_for("is ready")
    arguments = dict(line.split(": ", 1) for line in server.out.splitlines())
    assert "iommu" in arguments["a"] and "iommu" not in arguments["b"]
    b = OwnMachine(weft, arguments["b"], "198.18.0.2")
    a = OwnMachine(weft, arguments["a"], "198.18.0.1")

    def talk():
        command = "chroot /host ibv_rc_pingpong -g 3 -e -c -n 20"
        b.type(command)
        a.type(f"until {command} 198.18.0.2; do sleep 0.2; done")
        assert "invalid data" not in a.read_until("20 iters in") + b.read_until("20 iters in")

    talk()
    # The first lets the driver shut its card down. The second leaves its queues in use.
    for reboot in ("reboot -f", "echo b >/proc/sysrq-trigger"):
        a.type(reboot)
        a.read_until("attached")
        talk()
    a.process.kill()
    a.process.wait()
    a = OwnMachine(weft, arguments["a"], "198.18.0.1")
    talk()
    for machine in (a, b):
        machine.type("poweroff -f")
        assert machine.process.wait(PATIENCE) == 0
    weft("ctl", "stop").expect(0)
    assert not re.search(r"^weft: [a-z-]+: [ab]\b", server.wait().expect(0).err, re.MULTILINE)


def test_a_machine_that_shares_no_memory_is_reached_by_messages(weft):
    weft("run", "--vm", "--", "true", timeout=8 * PATIENCE).expect(0)
    server = weft.start("serve")
    server.wait_for("is ready")
    arguments = dict(line.split(": ", 1) for line in server.out.splitlines())
    b = OwnMachine(weft, arguments["b"], "198.18.0.2")
    a = OwnMachine(weft, "-m 1G " + arguments["a"][arguments["a"].index("-device"):], "198.18.0.1")
    command = "chroot /host ibv_rc_pingpong -g 3 -e -c -n 20"
    b.type(command)
    a.type(f"until {command} 198.18.0.2; do sleep 0.2; done")
    assert "invalid data" not in a.read_until("20 iters in") + b.read_until("20 iters in")
    assert "dma-refused" not in server.err


CHECKS = {
    "roce": ("rping -s -V -C 5 -S 60000", "rping -c -V -C 5 -S 60000 -a {a}"),
    "efa": ("fi_pingpong -p efa -e rdm -I 5 -S 65536 -c",),
    "ntb": ("rping -s -V -C 5 -S 60000", "rping -c -V -C 5 -S 60000 -a {a}"),
}


@pytest.mark.parametrize("device", CHECKS)
def test_a_guest_behind_an_iommu_works_before_and_after_a_reboot(weft, device):
    guests = Guests(weft, "iommu: true", "--device", device)
    assert guests.output("a", "cat /sys/bus/pci/devices/*04.0/iommu_group/type") == "DMA"
    guests.pair(*CHECKS[device])
    guests.output("a", "touch /run/before")
    guests.run("a", "/run/weft/busybox reboot -f").expect(137)
    guests.output("a", "test ! -e /run/before")
    guests.wait_until("b", "ping -c 1 -W 1 a")
    guests.pair(*CHECKS[device])
    assert "a: the guest reboots" in guests.server.err
    assert not guests.findings() & {"dma-refused", "host-died", "kernel-oops"}
