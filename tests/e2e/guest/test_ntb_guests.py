"""Linux's own NTB drivers in guests. The tests of each fabric run in order."""

import hashlib
import random
import re
import shutil

import pytest

from guests import CACHE, PATIENCE, Guests
from support import ROOT, wait_until

CARRIER = "grep -qs 1 /sys/class/net/eth0/carrier"
# The driver's own remarks on this family of bridges, on a module from outside the kernel, and of
# SoftRoCE when its interface is taken away.
EXPECTED = r"NTB unsafe|taint|is unsafe|rxe_0: ib_query_port failed \(-19\)"


def source(path):
    """A file of the kernel's source package. A guest with an NTB has been started before."""
    return max(CACHE.glob(f"guest-*/source/{path}"), key=lambda file: file.stat().st_ctime)


def warnings(guests, host):
    return [line for line in guests.driver_warnings(host) if not re.search(EXPECTED, line)]


class TestBothEndsInOneGuest:
    SCENARIO = """
        host { name: "a" modules: ["ioatdma", "ntb_hw_intel"] %s }
        link { between: ["a", "a"] }
    """
    # Two real machines: the first as in the second dump, and the far end as in the first.
    FIELD_CASE = """
        ntb { side: UPSTREAM split_bar: false bar23_bits: 30 bar45_bits: 30 msix: false }
        ntb_far_end { bar23_bits: 22 msix: false }
    """
    PARAMETERS = ("b2b_mw_idx=0 b2b_mw_share=1 xeon_b2b_dsd_bar2_addr64=0xa000000000000000 "
                  "xeon_b2b_dsd_bar4_addr32=0xa0000000 xeon_b2b_dsd_bar5_addr32=0xc0000000 "
                  "xeon_b2b_usd_bar4_addr64=0 xeon_b2b_dsd_bar4_addr64=0")
    IN_BOTH_DUMPS = {
        "NTB CTL": "0x0000", "Scratchpad Count": "16", "Doorbell Count": "15",
        "Doorbell Valid Mask": "0x7fff", "Doorbell Link Mask": "0x8000",
        "Doorbell Vector Count": "1", "Doorbell Vector Shift": "16"}
    FIRST_DUMP = {
        "Connection Topology": "NTB_TOPO_B2B_DSD", "BAR4 Split": "yes", "Memory Window Count": "3",
        "B2B Offset": "0x200000", "LNK STA": "0xf083",
        "XLAT23": "0x0000000000000000", "XLAT4": "0x0000", "XLAT5": "0x0000", "LMT4": "0x20000000",
        "B2B XLAT23": "0xa000000000000000", "B2B XLAT4": "0xa0000000", "B2B XLAT5": "0xc0000000",
        "SBAR01": "0x200000000000000c", "SBAR4": "0x20000000", "SBAR5": "0x40000000",
        # These are what this driver writes. The dump is of an older one, with another client.
        "SBAR23": "0x200000000020000c", "LMT23": "0x2000000000200000", "LMT5": "0x40000000"}
    SECOND_DUMP = {
        "Connection Topology": "NTB_TOPO_B2B_USD", "BAR4 Split": "no", "Memory Window Count": "2",
        "B2B Offset": "0x20000000", "LNK STA": "0xb083"}

    def test_the_debugfs_pages_are_those_of_real_machines(self, weft):
        scenario = self.SCENARIO.replace("ntb_hw_intel", f"ntb_hw_intel {self.PARAMETERS}")
        guests = Guests(weft, scenario % self.FIELD_CASE)
        guests.output("a", "modprobe ntb_tool; echo Y | tee /sys/kernel/debug/ntb_tool/*/link")
        for slot, dump in (4, self.SECOND_DUMP), (5, self.FIRST_DUMP):
            info = f"/sys/kernel/debug/ntb_hw_intel/0000:00:0{slot}.0/info"
            guests.wait_until("a", f"grep -q 'Link Status.*Up' {info}")
            page = dict(re.findall(r"^(.+) -\t+(.+)$", guests.output("a", f"cat {info}"), re.M))
            wanted = {**self.IN_BOTH_DUMPS, **dump}
            assert {name: page[name] for name in wanted} == wanted

    # How modprobe loads the MSI test. spare_irqs.c says why.
    LOAD_MSI_TEST = """
        cd /sys/module/spare_irqs/parameters
        for slot in 4 5; do
          echo $slot >trust
          for irq in $(ls /sys/bus/pci/devices/0000:00:0$slot.0/msi_irqs | sort -n | sed -n %s); do
            echo $irq >release
          done
        done
        modprobe --ignore-install ntb_msi_test
    """

    @pytest.mark.full
    @pytest.mark.parametrize("model, vectors", [("BROADWELL", "2,3p"), ("SKYLAKE", "9,10p")])
    def test_the_kernels_selftest_passes_with_dma_and_msi(self, weft, model, vectors):
        shutil.copytree(ROOT / "tests/e2e/spare_irqs", weft.directory / "spare_irqs")
        # Small windows, since the script reads each back, with a message for every eight bytes.
        bridge = f"{{ model: {model} bar23_bits: 15 bar45_bits: 15 }}"
        guests = Guests(weft, self.SCENARIO % f"ntb {bridge} ntb_far_end {bridge}",
                        "--module", "spare_irqs", "--cpus", "2")
        loader = weft.directory / weft.write("load.sh", self.LOAD_MSI_TEST % vectors)
        guests.output("a", f"echo install ntb_msi_test sh {loader} >/run/modprobe.d/msi.conf")
        script = source("tools/testing/selftests/ntb/ntb_test.sh")
        out = guests.start("a", f"bash {script} -d -p 20 0000:00:04.0 0000:00:05.0").wait(600)
        assert out.expect().err == ""
        assert out.out.count("Running MSI interrupt tests") == 2
        for slot in (4, 5):
            guests.output("a", f"dmesg | grep '0{slot}.0: Found 2 interrupts on peer'")
        assert out.out.count("Passed") >= 16 and out.out.count("Unsupported") == 2
        assert "Running remote perf test with DMA" in out.out
        assert guests.counter("a.tx_dma_bytes") >= 1 << 20
        assert warnings(guests, "a") == []

    @pytest.mark.full
    def test_stores_arrive_before_their_window_is_closed_at_the_other_end(self, weft):
        scenario = weft.write("loop.txtpb", self.SCENARIO % "ntb { } ntb_far_end { }")
        weft("run", "--vm", scenario, "--out", "out", "--timeout", "5m", "--", "sh", "-ec", """
            modprobe ntb_perf total_order=20 chunk_order=20
            until echo 0 >/sys/kernel/debug/ntb_perf/0000:00:04.0/run; do sleep 0.1; done
            echo 0000:00:05.0 >/sys/bus/ntb/drivers/ntb_perf/unbind
            sleep 2""", timeout=330).expect()
        assert weft.finding_kinds() == set()

    @pytest.mark.full
    def test_windows_of_39_bits_are_placed(self, weft):
        wide = "{ split_bar: false bar23_bits: 39 bar45_bits: 39 }"
        guests = Guests(weft, self.SCENARIO % f"ntb {wide} ntb_far_end {wide}")
        assert guests.output("a", """
            modprobe ntb_tool; cd /sys/kernel/debug/ntb_tool; echo Y | tee */link >/dev/null
            echo Y >0000:00:04.0/peer0/link_event
            echo 77 >0000:00:04.0/peer0/spad3; cat 0000:00:04.0/peer0/spad3 0000:00:05.0/spad3
        """).split() == ["0x4d"] * 2


@pytest.fixture(scope="module")
def guests(module_weft):
    fabric = Guests(module_weft, """
        host { name: "a" ntb { } } host { name: "b" ntb { } } link { between: ["a", "b"] }""")
    yield fabric
    fabric.server.stop()


def link_works(guests):
    for host in "ab":
        guests.wait_until(host, CARRIER)
    guests.output("a", "ip neigh flush dev eth0; ping -c 1 -w 30 b")


def test_the_dma_engine_has_a_function_for_each_of_eight_channels(guests):
    channels = guests.output("a", "cd /sys/class/dma; cat */device/device; realpath */device")
    assert sorted(word[-7:] for word in channels.split()) == [
        *(f"00:05.{n}" for n in range(8)), *(f"0x6f2{n}" for n in range(8))]


def test_ping(guests):
    guests.output("a", "ping -c 1 b; ping -c 1 -M do -s 8972 b")


def test_tcp_carries_every_byte_through_the_dma_engine(guests):
    data = random.Random(1).randbytes(2 << 20)
    (guests.weft.directory / "data").write_bytes(data)
    received, _ = guests.pair("nc -l 5000 | md5sum", "nc -N a 5000 <data")
    assert received.split()[0] == hashlib.md5(data).hexdigest()
    assert guests.counter("b.tx_dma_bytes") > len(data) * 0.9


def test_verbs_run_over_softroce(guests):
    for out in guests.pair("ibv_rc_pingpong -g 1 -c -e -n 20"):
        assert "20 iters" in out and "invalid data" not in out
    assert guests.findings() == set()


def test_the_link_comes_back_after_a_flap(guests):
    before = guests.counter("a.link_up_events")
    guests.ctl("fault", 'link_flap { between: ["a", "b"] down: "300ms" }')
    guests.wait_until("a", "dmesg | grep -q 'Link Cleanup\\|Link Down'")
    link_works(guests)
    assert guests.counter("a.link_up_events") == before + 1


def reload(guests, order):
    for host in order:
        guests.output(host, "rmmod ntb_netdev ntb_transport ntb_hw_intel")
    for host in order:
        guests.output(host, "modprobe -a ntb_hw_intel ntb_netdev")
    link_works(guests)


def test_the_link_comes_back_when_one_side_reloads_its_drivers(guests):
    reload(guests, "b")
    guests.wait_until("b", "grep -qs ACTIVE /sys/class/infiniband/rxe_0/ports/1/state")
    assert warnings(guests, "a") == warnings(guests, "b") == []


def test_a_failure_is_explained_by_the_error_that_the_peers_driver_logged(guests):
    def fail(while_running):
        program = guests.start("a", "ibv_devinfo >/dev/null; echo ready; until [ -e /run/fail ];"
                                    "do sleep 0.1; done; rm /run/fail; false")
        program.wait_for("ready", PATIENCE)
        guests.output("b", while_running)
        guests.output("a", "touch /run/fail")
        program.wait(PATIENCE).expect(1)

    fail("echo '<3>not from a driver' >/dev/kmsg")
    assert "driver-error" not in guests.findings()
    fail("rmmod ntb_netdev ntb_transport; modprobe -i ntb_msi_test num_irqs=99;"
         "rmmod ntb_msi_test")
    assert re.search("driver-error: b .* on a failed: .*requires at least 199 spads",
                     guests.ctl("status"))
    guests.output("b", "modprobe ntb_netdev")
    link_works(guests)


@pytest.mark.full
@pytest.mark.parametrize("options", [(), ("--iommu",)], ids=["plain", "iommu"])
def test_skylake_carries_every_byte(weft, options):
    guests = Guests(weft, """host { name: "a" ntb { model: SKYLAKE } } host { name: "b" ntb { } }
                             link { between: ["a", "b"] }""", "--cpus", "2", *options)
    assert guests.output("b", "cat /sys/bus/pci/devices/*:0[45].0/device") == "0x201c\n0x2021"
    if options:
        domains = guests.output("b", "cat /sys/bus/pci/devices/*:05.?/iommu_group/type")
        assert domains.split() == 8 * ["DMA"]
    data = random.Random(2).randbytes(1 << 20)
    (weft.directory / "data").write_bytes(data)
    received, _ = guests.pair("nc -l 5000 | md5sum", "nc -N a 5000 <data")
    assert received.split()[0] == hashlib.md5(data).hexdigest()
    copies = guests.output("b", "grep tx_async /sys/kernel/debug/ntb_transport/*/qp0/stats")
    assert int(copies.split()[-1]) > 100
    assert guests.findings() == set() and warnings(guests, "a") == warnings(guests, "b") == []


@pytest.mark.full
def test_the_link_comes_up_30_times_in_either_order(guests):
    for order in ["ab", "ba"] * 15:
        reload(guests, order)


@pytest.mark.full
def test_a_long_burst_of_posted_writes_times_nothing_out(guests):
    for host in "ab":
        guests.output(host, "rmmod ntb_netdev ntb_transport")
    for host in "ab":
        guests.output(host, "modprobe ntb_perf total_order=25")
    before = guests.counter("b.rx_bytes")
    script = "cd /sys/kernel/debug; echo 0 >ntb_perf/*/run; cat ntb_perf/*/run ntb_hw_intel/*/info"
    out = guests.start("a", script.replace("*", "0000:00:04.0")).wait(5 * PATIENCE).expect().out
    assert f"copied {32 << 20} bytes" in out and "LNKSTS -\t\t0xb083" in out
    wait_until(lambda: guests.counter("b.rx_bytes") - before >= 32 << 20, "the last writes")


@pytest.mark.parametrize("ours, theirs, prefixes", [
    ("layout.h", "ntb/hw/intel/ntb_hw_gen1.h", {"Mmio": "XEON", "Config": "XEON"}),
    ("skylake_layout.h", "ntb/hw/intel/ntb_hw_gen3.h",
     {"SkylakeMmio": "GEN3", "SkylakeConfig": "GEN3"}),
    ("ioat_layout.h", "dma/ioat/registers.h", {"Mmio": "IOAT", "ChannelMmio": "IOAT2?3?(CHAN)?"})])
def test_registers_lie_where_the_driver_has_them(guests, ours, theirs, prefixes):
    defines = re.findall(r"#define (\w+)_OFFSETL?\s+(0x\w+)",
                         source(f"drivers/{theirs}").read_text())
    text = (ROOT / "model/devices/ntb" / ours).read_text()
    checked = 0
    for struct, prefix in prefixes.items():
        body = re.search(rf"struct {struct} {{(.*?)\n}};", text, re.S)[1]
        register = r"uint32_t k(?!Msix|Base|AdvancedErrors|\w*Bytes)(\w+) = (\w+);"
        for name, offset in re.findall(register, body):
            found = {int(value, 16) for define, value in defines
                     if re.fullmatch(prefix + name.upper(), define.replace("_", ""))}
            assert int(offset, 16) in found, name
            checked += 1
    assert checked >= 15
