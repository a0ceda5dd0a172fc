"""Wireshark's dissector for the EFA's packets, on captures of real runs."""

import subprocess

from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from scapy.packet import Raw
from scapy.utils import wrpcap

from simulated import Run
from support import ROOT
from versions import TSHARK_WITH_LUA

LOAD = ["-X", f"lua_script:{ROOT / 'tools/wireshark/weft-srd.lua'}"]
FIELDS = """opcode psn dest_qp source_qp qkey length offset part_length immediate data_length
            status repeats answers malformed""".split()
FLOWS = """
    flow { from: "a" to: "b" op: WRITE size: "20001B" count: 1 verify: true }
    flow { from: "a" to: "b" op: READ size: "100B" count: 1 start: "1ms" }
    flow { from: "a" to: "b" op: SEND size: "7B" count: 1 start: "2ms" post_receives: false
           qp { rnr_retry: 0 } }
    fault { packet { opcode: "SRD_RDMA_READ_RESPONSE_ONLY" nth: 1 } drop {} }"""


def dissect(capture):
    """The numbers and the summary of each packet. The dissector is loaded twice."""
    options = [word for name in FIELDS for word in ("-e", f"srd.{name}")]
    done = subprocess.run([*TSHARK_WITH_LUA, *LOAD, *LOAD, "-r", capture, "-T", "fields", *options,
                           "-e", "_ws.col.Info", "-e", "_ws.lua.error"],
                          check=True, text=True, capture_output=True)
    assert "Lua" not in done.stderr
    rows = [line.split("\t") for line in done.stdout.splitlines()]
    assert not [row for row in rows if row[-1]]
    return [{"summary": row[-2], **{name: int(text, 0) for name, text in zip(FIELDS, row) if text}}
            for row in rows]


def test_each_field_is_what_the_devices_sent(weft):
    run = Run(weft, FLOWS, "--device", "efa", "--capture")
    packets = dissect(weft.directory / "out/capture.pcapng")
    assert not [packet for packet in packets if "malformed" in packet]
    requests = [packet for packet in packets if "status" not in packet]
    assert len(requests) == run["a.tx_pkts"]

    writes = [packet for packet in requests if "WRITE" in packet["summary"]]
    assert [(each["psn"], each["offset"], each["part_length"], each["data_length"], each["length"])
            for each in writes[:3]] == [(0, 0, 8192, 8192, 20001), (1, 8192, 8192, 8192, 20001),
                                        (2, 16384, 3617, 3617, 20001)]
    assert ["immediate" in each for each in writes[:3]] == [False, False, True]

    first, again = [packet for packet in requests if packet["opcode"] == 0xcc]
    assert packets[again["repeats"] - 1] is first and "repeats" not in first
    assert again["summary"].endswith("[retransmission]") and run["a.retrans_pkts"] == 1
    response = [packet for packet in packets if packet["opcode"] == 0xd0][-1]
    assert packets[response["answers"] - 1] is first and response["data_length"] == 100

    send, refusal = packets[-2:]
    assert send["summary"] == f"SRD_SEND_ONLY qp=2>2 psn={send['psn']} bytes=7"
    assert refusal["summary"] == f"SRD_ACKNOWLEDGE psn={send['psn']} REMOTE_RNR"


def test_a_capture_that_cuts_packets_keeps_their_lengths(weft):
    Run(weft, FLOWS + 'capture { snap_length: "70B" }', "--device", "efa", "--capture")
    first = dissect(weft.directory / "out/capture.pcapng")[0]
    assert first["data_length"] == 8192 and "qkey" not in first and "malformed" not in first


def test_datagrams_and_damaged_packets(weft):
    datagram = bytes.fromhex("6510ffff00000003 00000009 0000123400000005 0000feed") + bytes(12)
    payloads = [datagram, datagram[:20], b"\x07" + datagram[1:], b"\xcb"]
    wrpcap(str(weft.directory / "made.pcap"),
           [Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02") /
            IP(src="198.18.0.1", dst="198.18.0.2") / UDP(sport=65000, dport=61345) / Raw(each)
            for each in payloads])
    whole, *damaged = dissect(weft.directory / "made.pcap")
    assert whole["summary"] == "UD_SEND_ONLY_WITH_IMMEDIATE qp=5>3 psn=9 bytes=7"
    assert (whole["qkey"], whole["immediate"]) == (0x1234, 0xfeed)
    assert [packet["summary"] for packet in damaged] == ["Malformed"] * 3
