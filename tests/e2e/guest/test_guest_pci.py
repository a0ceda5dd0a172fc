"""Stock drivers through resets, link errors, hot-plug and suspends of their PCI functions."""

import re

import pytest

from guests import PATIENCE, Guests, two_hosts
from support import wait_until

PINGPONG = "ibv_rc_pingpong -g 3 -e -c -n 10"
CARD = "/sys/bus/pci/devices/0000:01:00.0"
SLOT = "/sys/bus/pci/slots/4"


@pytest.fixture(scope="module")
def fabric(module_weft):
    return Guests(module_weft, two_hosts(card='pcie: "gen4x8"'))


@pytest.fixture
def guests(fabric):
    """The card carries traffic after each test, and the kernel has met no bug."""
    fabric.output("a", "dmesg --clear")
    yield fabric
    fabric.ctl("clear")
    fabric.await_port("a")
    fabric.pair(PINGPONG)
    assert "kernel-oops" not in fabric.findings()


def logged(guests, text):
    guests.wait_until("a", f"dmesg | grep -q '{text}'")
    return guests.output("a", "dmesg")


def test_the_link_shows_its_speed_and_width(fabric):
    shown = fabric.output("a", f"cd {CARD}; cat current_link_speed current_link_width reset_method")
    assert shown.splitlines() == ["16.0 GT/s PCIe", "8", "flr bus"]


@pytest.mark.parametrize("method", ["flr", pytest.param("bus", marks=pytest.mark.full)])
def test_the_driver_recovers_from_a_reset_under_it(guests, method):
    guests.output("a", f"""devlink health set pci/0000:01:00.0 reporter fw_fatal grace_period 0
                           echo {method} >{CARD}/reset_method; echo 1 >{CARD}/reset""")
    logged(guests, "health recovery succeeded")


def test_a_correctable_error_is_counted_and_disturbs_nothing(guests):
    guests.ctl("fault", 'pcie_error { host: "a" severity: CORRECTABLE }')
    log = logged(guests, "BadTLP")
    assert "mlx5_core 0000:01:00.0: PCIe Bus Error: severity=Correctable" in log
    assert "BadTLP 1\n" in guests.output("a", f"cat {CARD}/aer_dev_correctable")
    assert "mlx5_pci_err_detected" not in log


@pytest.mark.parametrize("severity, channel",
                         [("FATAL", 2), pytest.param("NON_FATAL", 1, marks=pytest.mark.full)])
def test_an_uncorrectable_error_reaches_the_drivers_handlers(guests, severity, channel):
    guests.ctl("fault", f'pcie_error {{ host: "a" severity: {severity} }}')
    log = logged(guests, "device recovery successful")
    assert "mlx5_core 0000:01:00.0: " in re.search(".*PCIe Bus Error.*", log)[0]
    assert re.search(f"pci channel state = {channel}.*mlx5_pci_slot_reset.*mlx5_pci_resume", log,
                     re.DOTALL)


def test_a_card_is_pulled_out_and_comes_back(guests):
    watcher = guests.start("a", "exec stdbuf -oL ibv_asyncwatch")
    watcher.wait_for("async event FD", PATIENCE)
    guests.ctl("fault", 'remove_device { host: "a" }')
    watcher.wait_for("IBV_EVENT_DEVICE_FATAL", PATIENCE)
    watcher.stop()
    logged(guests, "Card not present")
    guests.wait_until("a", f"! test -e {CARD}")


@pytest.mark.full
@pytest.mark.parametrize("register, off, on", [("CAP_PM+4.w", "3:3", "0:3"),
                                               ("COMMAND", "0:2", "2:2")])
def test_a_read_of_a_function_that_decodes_nothing_is_reported(weft, register, off, on):
    done = weft("run", "--vm", "--", "sh", "-ec", f"""
        echo 0000:01:00.0 >{CARD}/driver/unbind; setpci -s 1:0.0 {register}={off}
        python3 -c 'import mmap
file = open("{CARD}/resource0", "r+b")
memoryview(mmap.mmap(file.fileno(), 4096)).cast("I")[2]'
        setpci -s 1:0.0 {register}={on}""", timeout=PATIENCE)
    assert re.search("bad-register-access: a/mlx5_0 missed a read at 0x8 of BAR0", done.err)


@pytest.mark.full
def test_the_registers_of_a_card_that_is_gone_read_as_ones(guests):
    guests.output("a", f"echo 0000:01:00.0 >{CARD}/driver/unbind")  # Or Linux refuses the mapping.
    reader = guests.start("a", f"""python3 -uc '
import mmap
with open("{CARD}/resource0", "r+b") as file:
    registers = memoryview(mmap.mmap(file.fileno(), 4096)).cast("I")
seen = [registers[0]]
print("mapped")
while seen[-1] == seen[0]:
    seen[1:] = [registers[0]]
print({{hex(registers[0]) for _ in range(2000)}})'""")
    reader.wait_for("mapped", PATIENCE)
    guests.ctl("fault", 'remove_device { host: "a" }')
    assert reader.wait(PATIENCE).expect(0).out.endswith("{'0xffffffff'}\n")
    guests.wait_until("a", f"! test -e {CARD}")


@pytest.mark.full
def test_a_card_that_was_out_for_a_moment_is_probed_afresh(guests):
    guests.ctl("fault", 'duration: "1us" remove_device { host: "a" }')
    assert "Card not present" in logged(guests, "firmware version")


@pytest.mark.full
def test_an_orderly_removal_lets_the_driver_shut_the_card_down(guests):
    guests.ctl("fault", 'remove_device { host: "a" orderly: true }')
    wait_until(lambda: re.search("^a .* down", guests.ctl("status"), re.MULTILINE), "its removal",
               PATIENCE)
    log = guests.output("a", f"test ! -e {CARD}; dmesg")
    assert "Button press" in log and "Fatal error" not in log


@pytest.mark.full
def test_a_card_stays_in_a_slot_that_the_guest_switches_off(guests):
    guests.output("a", f"echo 0 >{SLOT}/power; test ! -e {CARD}; echo 1 >{SLOT}/power")


@pytest.mark.full
def test_a_guest_that_boots_without_its_card_takes_it_later(guests):
    guests.ctl("fault", 'remove_device { host: "a" }')
    guests.ctl("reboot", "a")
    guests.output("a", f"test ! -e {CARD}")


def test_a_guest_is_suspended_and_resumes(guests):
    guests.ctl("fault", 'duration: "3s" suspend { host: "a" }')
    assert "firmware version" in logged(guests, "PM: suspend exit")


@pytest.mark.full
def test_a_guest_suspends_itself_until_its_alarm(guests):
    guests.output("a", "rtcwake -m mem -s 3")
    assert "firmware version" in logged(guests, "PM: suspend exit")


@pytest.mark.full
def test_a_driver_wakes_a_card_that_it_finds_in_d3(guests):
    states = guests.output("a", f"""
        echo 0000:01:00.0 >{CARD}/driver/unbind
        setpci -s 1:0.0 CAP_PM+4.b=3 CAP_PM+4.b
        echo 0000:01:00.0 >/sys/bus/pci/drivers_probe
        setpci -s 1:0.0 CAP_PM+4.b""")
    assert states.split() == ["0b", "08"]


@pytest.mark.full
@pytest.mark.parametrize("device, driver", [("efa {}", "efa"),
                                            ("ntb { root_port: true }", "ntb_hw_intel")])
def test_the_other_devices_report_errors_and_come_back_to_their_slots(weft, device, driver):
    links = 'link { between: ["a", "b"] }'
    guests = Guests(weft, f'host {{ name: "a" {device} }} host {{ name: "b" {device} }} {links}')
    guests.ctl("fault", 'pcie_error { host: "a" severity: NON_FATAL }')
    log = logged(guests, "device recovery failed")
    assert f"{driver} 0000:01:00.0: AER: can't recover (no error_detected callback)" in log
    guests.ctl("fault", 'remove_device { host: "a" }')
    guests.wait_until("a", f"! test -e {CARD}")
    guests.ctl("clear")
    guests.wait_until("a", f"readlink {CARD}/driver | grep -q {driver}")
