"""report.html, in a real browser."""

import json
import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from support import ROOT

LIBRARY = ROOT / "scenarios/library"
WRITE = 'flow { name: "write" from: "a" to: "b" op: WRITE size: "64KiB" count: 20 }'


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    assert chromium and driver, "Chromium is missing; tools/setup test installs it"
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in ("headless", "disable-gpu", "disable-dev-shm-usage", "disable-component-update",
                 "disable-background-networking", "window-size=1200,900",
                 "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
                 *(["no-sandbox"] if os.geteuid() == 0 else [])):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=Service(driver), options=options) as running:
        yield running


class Page:
    """Opens the page alone in a directory, and sees that the browser has no complaint."""

    def __init__(self, browser, weft, path="out/report.html"):
        self.browser = browser
        self.file = weft.directory / "alone.html"
        (weft.directory / path).rename(self.file)
        browser.get(self.file.as_uri())
        assert browser.get_log("browser") == []
        assert browser.execute_script("return performance.getEntriesByType('resource')") == []

    def all(self, selector):
        return self.browser.find_elements(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        return self.browser.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector)

    def text(self, selector):
        return self.all(selector)[0].text

    def data(self):
        return json.loads(self.texts("#run")[0])


def test_a_failure_is_told_first_and_then_shown(browser, weft):
    fault = 'packet { from: "a" nth: 40 } link_down { between: ["b", "s"] }'
    weft("run", weft.write("cut.txtpb", WRITE), "--fault", fault,
         "--expect", 'value: "flow.write.status" is: "OK"', "--out", "out").expect(1)
    page = Page(browser, weft)
    assert page.text("h1") == "Failed: cut" and "RETRY_EXC_ERR" in page.text("#verdict")
    assert [section.get_attribute("id") for section in page.all("section")] == [
        "findings", "topology", "timeline", "latency", "packets", "flows", "script", "counters",
        "settings"]
    for finding in weft.report()["findings"]:
        assert f"{finding['where']} {finding['text']}" in page.texts(".finding p")

    [failed] = page.texts("#topology .link.failed")
    assert failed.startswith("s → b") and failed.endswith("down")
    assert page.all("#timeline .fault .marker") and page.all("#timeline .found .marker")
    ladder = page.text("#ladder-0")
    assert ladder.startswith("retries-exhausted: a/mlx5_0")
    assert "did not arrive" in ladder and "retry 13" in ladder
    # Fourteen timeouts do not hide the microseconds in which things happened.
    assert len(page.all("#timeline svg")[0].find_elements(By.CSS_SELECTOR, ".idle")) == 14
    assert page.data()["interval"] < 10_000


def test_a_ladder_shows_the_lost_packet_its_nak_and_its_repeat(browser, weft):
    weft("run", LIBRARY / "lost-packet.txtpb", "--out", "out").expect(0)
    page = Page(browser, weft)
    rows = page.texts("#ladder-0 .between")
    [lost] = [i for i, row in enumerate(rows) if "did not arrive" in row]
    psn = rows[lost].split("PSN ")[1].split()[0]
    nak, again = [i for i, row in enumerate(rows) if f"PSN {psn}" in row and i != lost][:2]
    assert lost < nak < again
    assert rows[nak].startswith("NAK (sequence error)") and "retry 1" in rows[again]
    assert page.text("h1") == "Passed: lost-packet"


def test_the_charts_agree_with_the_counters(browser, weft):
    weft("run", LIBRARY / "incast.txtpb", "--out", "out").expect(0)
    page, report = Page(browser, weft), weft.report()
    data, counters = page.data(), report["counters"]
    sent = sum(value for name, value in counters.items() if name.endswith(".tx_bytes_phy"))
    assert sum(data["sent"][0]["values"]) == pytest.approx(sent, rel=1e-4)
    deepest = max(data["queued"][0]["values"])
    assert deepest == pytest.approx(counters["s.peak_buffer_bytes"], rel=.01)
    [writes] = data["latencies"]
    slowest = max(flow["latency_ns"]["max"] for flow in report["flows"])
    assert writes["points"][-1] == [pytest.approx(slowest, rel=.03), 16]
    assert page.texts("#topology td")[0] == "s → h0"
    assert page.text("#findings p") == "There are none." and not page.all("#packets")

    page.all("#counters input")[0].send_keys("h0.np_cnp_sent")
    assert page.texts("#counters td")[:2] == ["np_cnp_sent", f"{counters['h0.np_cnp_sent']:,}"]
    assert len(page.all("#counters tr")) == 2
    chart = page.all("#timeline svg")[0]
    browser.execute_script("arguments[0].scrollIntoView()", chart)
    # Towards the end, where the senders no longer pause between bursts.
    webdriver.ActionChains(browser).move_to_element_with_offset(
        chart, chart.size["width"] // 3, 0).perform()
    assert "b/s" in page.text("#timeline .legend")


def test_markup_in_names_and_commands_stays_text(browser, weft):
    markup = "</script><!--<script><img src=x onerror=document.title=1>&amp;\u2028é"
    name = "<b id=mine>&lt;"
    weft("run", weft.write(f"{name}.txtpb", "version: 1"), "--out", "out",
         "--", "sh", "-c", "exit 3", markup, os.fsdecode(b"\xff\x01")).expect(3)
    page = Page(browser, weft)
    assert page.texts("h1") == [browser.title] == [f"Failed: {name}"]
    assert markup in page.texts("#verdict code")[0] and markup in page.texts("#script code")[0]
    assert not page.all("img, #mine") and len(page.all("script")) == 2


def test_a_thousand_hosts_make_a_small_page(browser, weft):
    scenario = 'fat_tree { k: 16 } traffic { pattern: PERMUTATION op: WRITE size: "16KiB" }'
    weft("run", weft.write("large.txtpb", scenario), "--out", "out").expect(0)
    page = Page(browser, weft)
    assert "1,024 hosts, 320 switches" in page.text("#verdict")
    assert page.file.stat().st_size < 400_000
    assert len(page.texts("#topology .link")) == 3072
    assert browser.execute_script("return document.querySelectorAll('*').length") < 12_000


@pytest.mark.parametrize("device", ["efa", "ntb"])
def test_other_devices_have_their_charts(browser, weft, device):
    weft("run", weft.write("one.txtpb", WRITE), "--device", device, "--out", "out").expect(0)
    page = Page(browser, weft)
    assert page.texts("#latency td")[:2] == ["RDMA_WRITE", "20"]
    assert sum(page.data()["sent"][0]["values"]) > 20 << 16 and page.all("#timeline .curve")


def test_a_run_that_never_started_has_a_page(browser, weft):
    weft("run", weft.write("stuck.txtpb", WRITE), "--out", "out",
         "--fault", 'command { name: "CREATE_QP" } hang_command {}').expect(1)
    page = Page(browser, weft)
    assert "stalled" in page.text("#verdict")
    assert "while the hosts started" in page.text("#findings")


def test_each_figure_of_a_link_belongs_to_the_direction_that_is_named(browser, weft):
    # More bytes go from h0 to s, but the queue is in the other direction, and s pauses h1 and h2.
    scenario = """star { hosts: 4 switch { pfc: true buffer: "2MiB" } }
        flow { from: "h0" to: "h3" size: "8MiB" }
        flow { from: "h1" to: "h0" size: "1MiB" } flow { from: "h2" to: "h0" size: "1MiB" }"""
    weft("run", weft.write("s.txtpb", scenario), "--out", "out").expect(0)
    page, counters = Page(browser, weft), weft.report()["counters"]
    cells = page.texts("#topology td")
    rows = {cells[i]: cells[i + 5:i + 7] for i in range(0, len(cells), 7)}
    assert rows["h0 → s"] == ["", "0"]
    assert rows["s → h0"][0].endswith("KiB") and rows["s → h0"][1] == "0"
    assert rows["h1 → s"] == ["", str(counters["h1.rx_pause_ctrl_phy"])] != ["", "0"]


def test_the_median_of_flows_is_exact_and_peaks_have_no_sum(browser, weft):
    weft.write("list.csv", "from,to,size,start_us\n" + "".join(
        f"a,b,{100 if i < 150 else 500_000},{100 * i}\n" for i in range(300)))
    weft("run", weft.write("s.txtpb", 'traffic { file: "list.csv" }'), "--out", "out").expect(0)
    page = Page(browser, weft)
    median = sorted(flow["completion_ns"] for flow in weft.report()["flows"])[149]
    assert page.texts("#latency td")[-4] == f"{float(f'{median / 1000:.2g}'):g} µs"
    cells = page.texts("#counters td")
    assert cells[cells.index("peak_buffer_bytes") + 1] == ""


def test_an_ntbs_link_has_the_rate_to_which_it_trains(browser, weft):
    weft("run", weft.write("one.txtpb", WRITE), "--device", "ntb", "--out", "out",
         "--set", "host.ntb.pcie=gen1x1").expect(0)
    assert Page(browser, weft).texts("#topology td")[2] == "2 Gb/s"


def test_findings_show_their_stacks_and_a_hang_its_threads(browser, weft):
    weft("run", "--sanitize", "--timeout", "2s", "--out", "out", "--", "sh", "-c",
         "weft-mistake buffer-reused; exec weft-mistake cq-never-armed").expect(124)
    text = "".join(Page(browser, weft).texts("main, body > :not(script)"))
    for words in "found changed", "BufferReused at roce.cc:", "1 thread of weft-mistake on a":
        assert words in text


STUDY = """star { hosts: 8 switch { pfc: true buffer: "2MB" ecn_min: "20kB" ecn_max: "200kB" } }
traffic { name: "<b>ring" pattern: RING_ALL_REDUCE size: "1MiB" }
traffic { pattern: POISSON load: 0.8 size_shares: ["0 0", "10000 50", "1000000 100"] }"""


def test_a_study_shows_slowdowns_queues_marks_pauses_and_steps(browser, weft):
    weft("run", weft.write("s.txtpb", STUDY), "--out", "out").expect()
    page = Page(browser, weft)
    titles = " ".join(page.texts("h3"))
    for words in "Slowdown by size", "Queues:", "marked", "Pause frames", "The steps of <b>ring":
        assert words in titles
    assert len(page.all("#traffic svg g")) == 14
    worst = max(weft.report()["flows"], key=lambda flow: flow["slowdown"])
    assert page.texts("#flows td")[0] == worst["name"]


def test_a_sweep_shows_each_points_curves_and_spreads(browser, weft):
    weft("sweep", weft.write("s.txtpb", STUDY), "--seeds", "2",
         "--set", "star.roce.congestion_control=DCQCN,HPCC").expect()
    page = Page(browser, weft, "swept/sweep.html")
    assert len(page.all(".curve")) == 4 and "<b>ring.bus_gbps" in page.texts("h3")
    assert len(page.all("a")) == 4 and page.all("svg.bar line")


def test_each_fault_is_drawn_when_it_fired(browser, weft):
    weft("run", weft.write("long.txtpb", WRITE.replace("count: 20", "count: 400")), "--out", "out",
         "--fault", "packet { every: 50 } duplicate {}",
         "--fault", "packet { nth: 3000 } duplicate {}").expect(0)
    often, once = (series["values"] for series in Page(browser, weft).data()["fired"])
    assert [sum(often), sum(once)] == [fault["fired"] for fault in weft.report()["faults"]]
    assert once[-1] == 1 and 0.3 < len(once) / len(often) < 0.6
