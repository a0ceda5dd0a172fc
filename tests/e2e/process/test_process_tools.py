"""What lspci, hwloc, ethtool, getent and readers of /sys and /proc see on a process host."""

import json
import pathlib
import re
import xml.etree.ElementTree

import pytest
from processes import SYSFS, serve, shell, two_hosts

EFA = 'host { name: "a" efa {} } host { name: "b" efa {} } link { between: ["a", "b"] }'
NTB = 'host { name: "a" ntb {} } host { name: "b" ntb {} } link { between: ["a", "b"] }'


def scenario(weft, text):
    return [weft.write("hosts.txtpb", text)] if text else []


def values(output):
    """Of the lines "path:value" that grep prints."""
    return dict(line.split(":", 1) for line in output.splitlines())


@pytest.mark.parametrize("text, functions, drivers", [
    ("", ["0200: 15b3:1018"], ["mlx5_core"]),
    (EFA, ["0200: 1d0f:efa1"], ["efa"]),
    (NTB, ["0680: 8086:6f0d", *(f"0880: 8086:6f2{n}" for n in range(8))],
     ["ntb_hw_intel"] + 8 * ["ioatdma"])], ids=["roce", "efa", "ntb"])
def test_lspci_lists_the_hosts_cards_and_no_others(weft, text, functions, drivers):
    brief, full, tree = shell(weft, "lspci -n; echo =; lspci -vvk; echo =; lspci -t",
                              *scenario(weft, text)).split("=\n")
    for line, function in zip(brief.splitlines(), functions, strict=True):
        assert line.split(" ", 1)[1].startswith(function)
    assert re.findall(r"Kernel driver in use: (\w+)", full) == drivers
    assert re.search(r"Region 0: Memory at [0-9a-f]+ .*\[size=", full)
    assert full.count("BusMaster+") == len(functions)
    assert not re.search("unassigned|virtual|ignored|disabled]", full)
    assert "[0e00:00]" in tree


def test_the_pcie_link_follows_the_scenario(weft):
    output = shell(weft, f"cd {SYSFS}/device; cat *_link_speed *_link_width; lspci -vv",
                   two_hosts(weft, card='pcie: "gen4x8"'))
    assert output.startswith("16.0 GT/s PCIe\n" * 2 + "8\n" * 2)
    assert re.search(r"LnkSta:\s+Speed 16GT/s.*, Width x8", output)


@pytest.mark.parametrize("text, names", [("", {"eth0", "mlx5_0"}), (EFA, {"efa_0"})],
                         ids=["roce", "efa"])
def test_hwloc_finds_the_card(weft, text, names):
    topology = xml.etree.ElementTree.fromstring(
        shell(weft, "lstopo-no-graphics --of xml", *scenario(weft, text)))
    [card] = topology.findall(".//object[@type='PCIDev']")
    assert card.get("pci_busid") == "0e00:00:01.0" and float(card.get("pci_link_speed")) > 0
    assert {child.get("name") for child in card.findall("object")} == names


def test_every_processor_is_near_the_card(weft):
    listed, mask = shell(weft, f"cd {SYSFS}/device; cat local_cpulist local_cpus").split()
    assert listed == pathlib.Path("/sys/devices/system/cpu/online").read_text().strip()
    ranges = [[int(end) for end in part.split("-")] for part in listed.split(",")]
    assert int(mask.replace(",", ""), 16) == sum(
        1 << cpu for ends in ranges for cpu in range(ends[0], ends[-1] + 1))


def test_attributes_have_linuxs_values(weft):
    files = "node_desc sys_image_guid ports/1/cap_mask ports/1/lid_mask_count uevent"
    look = f"cd /sys/class/infiniband/*; cat {files}; readlink subsystem"
    subsystem = "../../../../../class/infiniband"
    assert shell(weft, look).splitlines() == [
        "MT4119 ConnectX5   Mellanox Technologies", "0057:00ff:fe00:0001", "0x00010000", "0",
        "NAME=mlx5_0", subsystem]
    assert shell(weft, look, *scenario(weft, EFA)).splitlines() == [
        "", "0000:0000:0000:0000", "0x00000000", "1", "NAME=efa_0", subsystem]


def test_the_connection_managers_messages_are_counted(weft):
    weft("run", "--server", "rping -s -C 1", "--", "sh", "-c",
         f"rping -c -C 1 -a {{a}}; (cd {SYSFS}/ports/1; grep . cm_*/*) >counts").expect()
    counts = values((weft.directory / "counts").read_text())
    assert len(counts) == 44
    assert [counts[name] for name in ["cm_tx_msgs/req", "cm_rx_msgs/rep", "cm_tx_msgs/rtu",
                                      "cm_rx_msgs/req", "cm_tx_retries/req"]] == list("11100")


def test_a_request_that_is_lost_counts_as_a_retry(weft):
    serve(weft)
    weft("ctl", "fault", 'packet { from: "b" } drop {}').expect()
    weft.start("on", "b", "--", "rping", "-c", "-a", "198.18.0.1")
    weft("on", "b", f"until grep -qv ^0 {SYSFS}/ports/1/cm_tx_retries/req; do sleep 0.1; done"
         ).expect()


def test_registered_pages_are_counted(weft):
    pages = weft("run", "--server", "exec ibv_rc_pingpong -g 3 -s 20000", "--", weft.program, "on",
                 "a", f"cat {SYSFS}/reg_pages").expect().out
    assert re.search(r"\b5$", pages, re.MULTILINE)


def test_a_lost_link_has_no_speed_and_is_counted(weft):
    serve(weft)
    weft("ctl", "fault", 'link_down { between: ["a", "s"] }').expect()
    output = weft("on", "a", f"""
        cd /sys/class/net/eth0; until grep -q 0 carrier; do sleep 0.01; done
        cat speed duplex carrier_down_count carrier_changes {SYSFS}/ports/1/counters/link_downed
        /sbin/ethtool eth0; /sbin/ethtool -S eth0""").expect().out
    assert output.split()[:5] == ["-1", "unknown", "1", "2", "1"]
    assert "Speed: Unknown!" in output and "link_down_events_phy: 1\n" in output


def test_ethtool(weft):
    output = shell(weft, "for option in '' -i -P -a -S; do /sbin/ethtool $option eth0; done")
    for text in ["100000baseCR4/Full", "Auto-negotiation: on", "bus-info: 0e00:00:01.0",
                 "firmware-version: 16.29.2002 (MT_", "Permanent address: 02:57:00:00:00:01",
                 "RX:\t\toff", " rx_packets: 0", " rx_prio7_pause_transition: 0"]:
        assert text in output


def test_the_hosts_file_has_the_fabric_first_and_keeps_the_machines_names(weft):
    lines = shell(weft, "cat /etc/hosts").splitlines()
    assert lines[:2] == ["198.18.0.1 a", "198.18.0.2 b"]
    assert any("localhost" in line for line in lines[2:])


def test_getent_knows_the_hosts(weft):
    output = shell(weft, "getent -s files hosts b 198.18.0.1")
    assert output.split() == ["198.18.0.2", "b", "198.18.0.1", "a"]


def test_proc_net_agrees_with_netlink(weft):
    files = ["dev", "route", "arp", "if_inet6", "fib_trie"]
    script = "rping -c -a {b} >/dev/null 2>&1 || true; "  # It has to find the gateway.
    script += "".join(f"cat /proc/net/{name}; echo =; " for name in files)
    *texts, routes, links = shell(weft, script + "ip -j route; echo =; ip -j -s address",
                                  two_hosts(weft, middle="router")).split("=\n")
    dev, route, arp, inet6, trie = ([line.split() for line in text.splitlines()] for text in texts)
    gateway = json.loads(routes)[0]["gateway"]
    eth0 = json.loads(links)[1]
    assert [(row[0], len(row)) for row in dev[2:]] == [("lo:", 17), ("eth0:", 17)]
    assert eth0["stats64"]["rx"]["errors"] == 0 and "broadcast" in eth0["addr_info"][0]
    assert route[1][:4] == ["eth0", "00000000",
                            bytes(map(int, gateway.split(".")))[::-1].hex().upper(), "0003"]
    assert [(row[0], row[2], row[-1]) for row in arp[1:]] == [(gateway, "0x2", "eth0")]
    assert [row[1:] for row in inet6] == [["01", "80", "10", "80", "lo"],
                                          ["02", "40", "20", "80", "eth0"]]
    own = {leaf[1] for leaf, entry in zip(trie, trie[1:]) if entry == ["/32", "host", "LOCAL"]}
    assert own == {"127.0.0.1", eth0["addr_info"][0]["local"]}
