"""The rigs of published measurements, rebuilt in Weft. Each function measures one figure."""

import functools
import re
from typing import Any

import runs

KIB = 1024
MIB = 1024 * KIB

CONNECTX_5 = "roce {}"
NARROW_CONNECTX_5 = 'roce { pcie: "gen3x8" }'
CONNECTX_6 = "roce { model: CONNECTX_6_DX }"
STANDARD_TIMER = "roce { model: CONNECTX_6_DX adaptive_retransmission: false }"
NARROW_CONNECTX_7 = 'roce { model: CONNECTX_7 pcie: "gen5x4" }'
EFA = "efa {}"
NTB = "ntb {}"

CABLE = 'link { between: ["a", "b"] }'


def switch(link: str = "") -> str:
    return 'switch { name: "s" }' + "".join(f'link {{ between: ["{host}", "s"] {link} }}'
                                            for host in "ab")


@functools.cache
def between_two(device: str, flow: str, copies: int = 1, rest: str = "") -> Any:
    """The report of flows between two hosts. By default only EFAs have a switch between them."""
    return runs.report(f'host {{ name: "a" {device} }} host {{ name: "b" {device} }}'
                       + (rest or (switch() if device == EFA else CABLE))
                       + f'flow {{ from: "a" to: "b" {flow} }}' * copies)


def messages(op: str, size: int, path_mtu: int | None, count: int) -> str:
    qp = f"qp {{ path_mtu: {path_mtu} }}" if path_mtu else ""
    return f'op: {op} size: "{size}" count: {count} {qp}'


def latency(op: str, size: int, path_mtu: int | None = None, device: str = CONNECTX_5,
            percentile: str = "p50", count: int = 100) -> float:
    """In microseconds."""
    report = between_two(device, messages(op, size, path_mtu, count) + " pingpong: true")
    return float(report["flows"][0]["latency_ns"][percentile]) / 1000


def tail(op: str, percentile: str) -> float:
    return latency(op, 8, device=NARROW_CONNECTX_5, percentile=percentile, count=100_000)


def stream(op: str, size: int, path_mtu: int | None = None, device: str = CONNECTX_5,
           more: str = "", wiring: str = "") -> Any:
    count = min(5000, 320 * MIB // size)
    return between_two(device, f"{messages(op, size, path_mtu, count)} {more}", rest=wiring)


def gbps(report: Any) -> float:
    flows = report["flows"]
    return float(8 * sum(flow["bytes"] for flow in flows)
                 / max(flow["completion_ns"] for flow in flows))


def frame_gbps(report: Any) -> float:
    """With the headers, from Ethernet's to the frame check sequence."""
    return float(8 * report["counters"]["a.tx_bytes_phy"]
                 / max(flow["completion_ns"] for flow in report["flows"]))


def mpps(report: Any) -> float:
    flows = report["flows"]
    return float(1000 * sum(flow["messages"] for flow in flows)
                 / max(flow["completion_ns"] for flow in flows))


def efa_pairs(size: int) -> Any:
    return between_two(EFA, messages("SEND", size, None, 1000), copies=36)


def efa_endpoint(size: int) -> float:
    """Millions of messages a second. fi_rdm_tagged_bw sends 64 at a time, and then waits for their
    completions. libfabric cuts long messages into sends of 8 KiB."""
    window = 64
    sends = window * max(1, size // (8 * KIB))
    report = between_two(EFA, messages("SEND", min(size, 8 * KIB), None, sends))
    return mpps(report) * window / sends


def many_qps(qps: int) -> Any:
    """16 threads write 512 bytes to their QPs in turn."""
    return between_two(CONNECTX_5, f"{messages('WRITE', 512, 1024, 8192)} qps: {qps // 16} "
                       f"depth: {max(1, 1024 // qps)}", copies=16)


def batched_reads(threads: int, depth: int) -> Any:
    """Each thread posts a list of reads of 8 bytes, at random addresses, and waits for the last."""
    device = 'roce { model: CONNECTX_6_DX pcie: "gen3x16" } cpu { post_receive: "90ns" }'
    flow = (f"{messages('READ', 8, None, 64 * depth)} depth: {depth} post_list: {depth} "
            f'signal_every: {depth} regions {{ size: "8MiB" page_size: "2MiB" }}')
    return between_two(device, flow, threads, switch())


def after_loss(device: str, timeout: int, retries: int, drop: str = "") -> float:
    """Milliseconds until one write completes, well or not, if its packets are dropped."""
    status = "OK" if drop else "RETRY_EXC_ERR"
    report = between_two(
        device,
        f'name: "f" op: WRITE size: "64" qp {{ timeout: {timeout} retry_count: {retries} }}',
        rest=f'{CABLE} fault {{ packet {{ from: "a" {drop} }} drop {{}} }}'
        f'expect {{ value: "flow.f.status" is: "{status}" }}')
    return float(report["flows"][0]["completion_ns"]) / 1e6


def on_virtual_clock(*arguments: str) -> str:
    return runs.run(runs.weft(), "run", "--clock", "virtual", *arguments).output


@functools.cache
def control_path() -> dict[str, float]:
    """Microseconds, by step."""
    output = on_virtual_clock("--device", "connectx_6_dx", "--",
                              runs.built("tools/dev/benches/control_path"))
    return {step: float(time) for step, time in re.findall(r"^(\w+) ([\d.]+)$", output, re.M)}


def reconnection() -> float:
    return sum(control_path()[state] for state in ["RESET", "INIT", "RTR", "RTS"])


def cm_connection() -> float:
    """Microseconds for each of many connections that are made at once."""
    count = "100"
    output = on_virtual_clock("--server", f"cmtime -c {count}", "--",
                              "cmtime", "-s", "{a}", "-c", count)
    # That of Debian 13 adds its steps up itself.
    if whole := re.search(r"^b\| full connect +(\d+)", output, re.M):
        return float(whole[1])
    steps = r"^b\| (?:create|resolve|connect).*:.* ([\d.]+)$"
    return sum(map(float, re.findall(steps, output, re.M)))


def libfabric_latency(size: int) -> float:
    """Half a round trip over EFA. The difference of two runs leaves out their set-up."""
    # libfabric 2 prefers efa-direct, whose messages are single packets.
    fabric = ["-f", "efa"] if "libfabric: 2." in runs.run("fi_info", "--version").output else []

    def total(iterations: int) -> float:
        output = on_virtual_clock("--device", "efa", "--pair", "--", "fi_pingpong", "-p", "efa",
                                  *fabric, "-e", "rdm", "-I", str(iterations), "-S", str(size))
        return iterations * float(re.findall(r"^b\| \d.* ([\d.]+) +[\d.]+$", output, re.M)[0])

    return (total(300) - total(100)) / 200
