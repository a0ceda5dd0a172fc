"""What a driver writer uses: a kernel and modules of their own, oopses, gdb and a shell."""

import fcntl
import os
import pathlib
import pty
import re
import select
import shlex
import shutil
import struct
import subprocess
import termios
import time
from xml.etree import ElementTree

import pytest

from guests import CACHE, PATIENCE
from support import ROOT, wait_until

ALONE = 'host { name: "a" %s } switch { name: "s" } link { between: ["a", "s"] }'
MISTAKE = "/sys/module/dummy/parameters/mistake"


class Terminal:
    """A weft on a terminal of 30 rows and 100 columns."""

    def __init__(self, weft, *arguments, program=None):
        self.master, self.slave = pty.openpty()
        fcntl.ioctl(self.slave, termios.TIOCSWINSZ, struct.pack("4H", 30, 100, 0, 0))
        self.before = termios.tcgetattr(self.slave)
        self.process = subprocess.Popen(
            ["setsid", "--ctty", program or weft.program, *arguments], cwd=weft.directory,
            stdin=self.slave, stdout=self.slave, stderr=self.slave,
            env={**weft.environment, "SHELL": "/bin/sh", "PS1": "ready> "})

    def type(self, keys, until):
        os.write(self.master, keys.encode())
        shown = ""
        while until not in shown:
            assert select.select([self.master], [], [], PATIENCE)[0], shown
            shown += os.read(self.master, 4096).decode()

    def end(self, keys):
        os.write(self.master, keys.encode())
        status = self.process.wait(PATIENCE)
        assert termios.tcgetattr(self.slave) == self.before
        os.close(self.master)
        os.close(self.slave)
        return status


def use_a_shell(weft):
    terminal = Terminal(weft, "on", "a")
    terminal.type("", "ready> ")
    terminal.type("echo on $WEFT_HOST: $(stty size)\r", "on a: 30 100")
    terminal.type("sh -c 'echo $((6 * 7)); exec sleep 1000'\r", "42")
    terminal.type("\x03", "ready> ")
    assert terminal.end("exit 7\r") == 7

    terminal = Terminal(weft, "on", "-t", "a", "--", "sh", "-c", "trap '' INT; tty; read -r line")
    terminal.type("", "/dev/pts/")
    assert terminal.end("\x1d") == 130


def test_a_shell_on_a_process_host(weft):
    weft.start("serve").wait_for("is ready")
    use_a_shell(weft)


@pytest.mark.parametrize("hosts", ["", pytest.param("--vm", marks=pytest.mark.full)])
def test_a_fabric_in_the_background_of_a_terminal_passes_its_keys_on(weft, hosts):
    terminal = Terminal(weft, "-i", program="/bin/sh")
    terminal.type(f"{weft.program} serve {weft.write('one.txtpb', ALONE % '')} {hosts} &\r",
                  "is ready")
    terminal.type(f"{weft.program} on a 'cat; echo no $((1 + 1)) keys' &\r", "no 2 keys")
    terminal.type(f"{weft.program} on a 'echo $((6 * 7)); read -r x; echo got $x'\r", "42")
    terminal.type("this\r", "got this")
    weft("ctl", "stop").expect(0)
    assert terminal.end("wait; exit 7\r") == 7


@pytest.mark.full
def test_a_module_of_ones_own_in_a_guest(weft):
    shutil.copytree(ROOT / "tests/e2e/module", weft.directory / "mine")
    scenario = weft.write("one.txtpb", ALONE % 'modules: "dummy number=5" append: "two=2"')
    server = weft.start("serve", scenario, "--module", "mine", "--append", "one=1", "--cpus", "2",
                        "--out", "out", "--log", "command,register,interrupt")
    server.wait_for("is ready", 5 * PATIENCE)

    def output(script, status=0):
        return weft("on", "a", script, timeout=PATIENCE).expect(status).out.strip()

    assert output("nproc") == "2" and output("cat /proc/cmdline").endswith("one=1 two=2")
    assert output("cat /sys/module/dummy/parameters/number") == "5"
    assert output("/sbin/rmmod dummy && /sbin/modprobe dummy && dmesg | grep -c 'own dummy'") == "2"
    use_a_shell(weft)
    assert "kernel-oops" not in server.err

    output(f"echo warn >{MISTAKE}")
    output(f"echo oops >{MISTAKE}", status=137)
    weft("ctl", "stop").expect(0)
    assert "the kernel of a has met a bug" in server.wait().expect(1).err
    warning, oops = [finding["text"] for finding in weft.report()["findings"]][:2]
    assert "WARNING: CPU" in warning and "BUG: kernel NULL pointer dereference" in oops
    for text in (warning, oops):
        assert re.search(r"RIP: \S+make_a_mistake.*Call Trace.*param_attr_store", text, re.DOTALL)
    assert "Modules linked in" in (weft.directory / "out/a.kernel.log").read_text()

    log = (weft.directory / "out/devices.log").read_text()
    for line in ("BAR0+0x18 cmd_dbell = 0x", "ENABLE_HCA in slot 0", "ENABLE_HCA -> OK",
                 "CREATE_EQ entries=", "MSIX[0].MASK = ", "interrupt  vector 0"):
        assert line in log


@pytest.mark.full
def test_a_module_that_does_not_load_stops_the_run(weft):
    result = weft("run", weft.write("one.txtpb", ALONE % ""),
                  "--module", weft.write("mlx5_ib.ko", "no module"), "--", "true",
                  timeout=PATIENCE).expect(125)
    assert "the module mlx5_ib did not load" in result.err


@pytest.mark.full
def test_a_panic_fails_the_run_unless_it_is_expected(weft):
    scenario = weft.write("panic.txtpb", ALONE %
                          'run { command: "echo c >/proc/sysrq-trigger" status: 137 }')
    result = weft("run", scenario, "--vm", timeout=PATIENCE).expect(1)
    assert re.search(r"kernel-oops: a .*Kernel panic.*sysrq_handle_crash", result.err, re.DOTALL)
    weft("run", scenario, "--vm", "--expect", 'finding: "kernel-oops"', timeout=PATIENCE).expect(0)


@pytest.mark.full
@pytest.mark.parametrize("kind", ["image", "tree"])
def test_a_kernel_of_ones_own(weft, kind):
    """Debian's newer kernel, laid out as an installation or a build would leave it."""
    alone = weft.write("one.txtpb", ALONE % "")
    version = weft("run", alone, "--kernel", "backports", "--", "uname", "-r",
                   timeout=5 * PATIENCE).expect(0).out.strip()
    [debian] = CACHE.glob("guest-*/backports")
    mine, modules = weft.directory / "mine", debian / "modules" / version
    if kind == "image":
        kernel = image = mine / "boot/vmlinux"
        (mine / "lib").mkdir(parents=True)
        (mine / "lib/modules").symlink_to(debian / "modules")
    else:
        kernel, image = mine, mine / "arch/x86/boot/bzImage"
        files = [file.relative_to(modules / "kernel") for file in modules.glob("kernel/**/*.ko")]
        for file in files:
            (mine / file).parent.mkdir(parents=True, exist_ok=True)
            (mine / file).symlink_to(modules / "kernel" / file)
        order = "".join(f"{file.with_suffix('.o')}\n" for file in files)
        (mine / "modules.order").write_text(order)
        shutil.copy(modules / "modules.builtin", mine)
    image.parent.mkdir(parents=True, exist_ok=True)
    image.symlink_to(debian / "kernel")
    result = weft("run", alone, "--kernel", kernel.relative_to(weft.directory), "--",
                  "sh", "-c", "uname -r; ibv_devices", timeout=PATIENCE).expect(0)
    assert result.out.startswith(version) and "mlx5_0" in result.out


@pytest.mark.full
def test_the_fabric_stands_still_while_gdb_holds_a_guest(weft):
    server = weft.start("serve", "--gdb", "a")
    server.wait_for("waits for a debugger", 10 * PATIENCE)  # The first fetches symbols.
    connect = re.search("'(target remote .*)'", server.err)[1]

    def gdb(*commands):
        words = [word for command in (connect, *commands) for word in ("-ex", command)]
        return subprocess.Popen(["gdb", "-nx", "-q", *words], stdin=subprocess.PIPE,
                                stdout=subprocess.PIPE, text=True)

    def simulated():
        return weft("ctl", "status").expect(0).out.splitlines()[0]

    assert "0xfff0" in gdb("info registers pc").communicate("detach\n", PATIENCE)[0]
    server.wait_for("is ready", PATIENCE)
    ticks = weft.start("on", "b", "while echo tick; do sleep 0.1; done")
    ticks.wait_for("tick", PATIENCE)

    debugger = gdb()
    wait_until(lambda: simulated() == simulated(), "the fabric to stop")
    time.sleep(1)
    before = simulated(), ticks.out
    time.sleep(1)
    assert (simulated(), ticks.out) == before
    debugger.communicate("detach\n", PATIENCE)
    wait_until(lambda: simulated() != before[0] and ticks.out != before[1], "the fabric to go on")
    assert "PORT_ACTIVE" in weft("on", "a", "ibv_devinfo", timeout=PATIENCE).expect(0).out


@pytest.mark.full
@pytest.mark.parametrize("kernel", ["stable", "debug"])
def test_gdb_gets_the_symbols_of_the_kernel_and_of_a_module(weft, kernel):
    shutil.copytree(ROOT / "tests/e2e/module", weft.directory / "mine")
    server = weft.start("run", weft.write("one.txtpb", ALONE % ""), "--gdb", "a",
                        "--module", "mine",
                        "--kernel", kernel, "--", "sh", "-c", f"echo none >{MISTAKE}")
    server.wait_for("waits for a debugger", 40 * PATIENCE)
    command = shlex.split(re.search("debugger: (.*)", server.err)[1])
    steps = ["break make_a_mistake", "continue", "backtrace", "detach"]
    shown = subprocess.run([*command, "-nx", "-batch", *(f"-ex={step}" for step in steps)],
                           stdout=subprocess.PIPE, text=True, timeout=5 * PATIENCE).stdout
    assert re.search(r'make_a_mistake \(.*"none\\n".* at \S*dummy.c:\d+', shown), shown
    assert re.search(r"param_attr_store .* at \S*kernel/params.c:\d+", shown), shown
    server.wait(PATIENCE).expect(0)


@pytest.mark.full
@pytest.mark.parametrize("device, program", [
    ("roce", "ibv_rc_pingpong -g 3 -c -n 5"),
    ("efa", "ibv_ud_pingpong -g 0 -n 5"),
    ("ntb", "ibv_rc_pingpong -g 1 -c -n 5"),
])
def test_every_device_works_with_the_newer_kernel(weft, device, program):
    result = weft("run", "--kernel", "backports", "--device", device, "--pair", "--",
                  *program.split(), timeout=20 * PATIENCE).expect(0)
    assert "5 iters in" in result.out and "did not load" not in result.err


@pytest.mark.full
def test_a_module_is_built_for_an_image_whose_headers_are_there(weft):
    shutil.copytree(ROOT / "tests/e2e/module", weft.directory / "module")
    call = ["run", weft.write("one.txtpb", ALONE % ""), "--module", "module", "--kernel"]
    version = weft(*call, "backports", "--", "uname", "-r", timeout=10 * PATIENCE).expect(0).out
    [debian] = CACHE.glob("guest-*/backports")
    modules = weft.directory / "mine/lib/modules" / version.strip()
    modules.mkdir(parents=True)
    for path in (debian / "modules" / version.strip()).glob("[kmu]*"):
        (modules / path.name).symlink_to(path)
    (weft.directory / "mine/vmlinux").symlink_to(debian / "kernel")
    call += ["mine/vmlinux", "--", "test", "-e", MISTAKE]
    assert "are not in lib/modules/VERSION/build" in weft(*call, timeout=PATIENCE).expect(2).err
    (modules / "build").symlink_to(debian / "headers")
    weft(*call, timeout=PATIENCE).expect(0)


@pytest.mark.parametrize("options, words", [
    (["--kernel", "./absent"], "No such file"),
    (["--kernel", "stabel"], '"stable"'),
    (["--kernel", "text"], "is not a Linux kernel"),
    (["--kernel", "."], "has no arch/x86/boot/bzImage"),
    (["--module", "absent.ko"], "--module: cannot read"),
    (["--module", "text"], "neither a .ko file nor a directory"),
    (["--append", "x" * 2000], "the limit is 1800 bytes"),
    (["--cpus", "0"], "1"),
    (["--gdb", "s"], "--gdb: "),
])
def test_a_wrong_call_is_explained(weft, options, words):
    weft.write("text", "words")
    assert words in weft("run", *options, "--", "true", timeout=PATIENCE).expect(2).err


def test_libvirt_gets_the_sockets_that_qemu_would(weft):
    server = weft.start("serve", "--libvirt", "--device", "ntb")
    server.wait_for("is ready")
    domain = ElementTree.fromstring(f"<domain>{server.out.split('b:')[0]}</domain>")
    assert domain.find("memoryBacking/access").get("mode") == "shared"
    words = [word.get("value") for word in domain.iterfind("{*}commandline/{*}arg")]
    assert words[::2] == 9 * ["-device"]
    for word in words[1::2]:
        assert pathlib.Path(re.search('"path":"(.*?)"', word)[1]).is_socket()
