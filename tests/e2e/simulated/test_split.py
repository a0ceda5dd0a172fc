"""However a fabric is divided, and in whatever order its parts run, the results are the same."""

import os
import random
import signal

import pytest
from support import mpich, open_mpi, wait_until

# A fabric that `weft ctl` can reach has no windows: all its events fire in the order of time.
IN_ORDER = ["--fabric", "in-order"]
ENDLESS = """fat_tree { k: 4 }
             traffic { pattern: PERMUTATION size: "1MB" count: 1000000 }"""


def results(weft, name, scenario, *options, launcher=()):
    result = weft("run", scenario, "--out", name, *options, launcher=launcher)
    assert result.status in (0, 1), result.err
    files = {path.name: path.read_bytes() for path in (weft.directory / name).glob("[!.]*")}
    assert "report.json" in files
    assert (" ranks ran " in result.err) == ("--jobs" in options or "--split" in options)
    return {"status": result.status, "out": result.out, **files}


def random_network(pick):
    card = pick([f"roce {{ congestion_control: {control} loss_recovery: {recovery} }}"
                 for control in ("DCQCN", "NONE", "DCTCP", "HPCC", "SWIFT")
                 for recovery in ("GO_BACK_N", "SELECTIVE_REPEAT")] + ["efa {}"] * 2)
    switch = pick(["pfc: true", 'pfc: true buffer: "1MiB"', 'queue_limit: "100kB"'])
    common = f'{card} switch {{ {switch} }} delay: "{pick(["100ns", "1us", "3us"])}"'
    return pick([(f"fat_tree {{ k: 4 {common} }}", "edge0", "agg0"),
                 (f"leaf_spine {{ leaves: 3 spines: 2 hosts_per_leaf: 3 {common} }}",
                  "leaf0", "spine1"),
                 (f"""leaf_spine {{ leaves: 4 spines: 2 hosts_per_leaf: 2 {common} }}
                      link {{ between: ["leaf1", "leaf2"] delay: "700ns" }}
                      link {{ between: ["leaf3", "spine0"] rate: "25Gb/s" error_rate: 0.01 }}""",
                  "leaf0", "spine1")])


def random_scenario(seed):
    generator = random.Random(seed)
    pick = generator.choice
    network, lower, upper = random_network(pick)
    link = f'between: ["{lower}", "{upper}"]'
    at = f'at: "{generator.randrange(5, 40)}us"'
    when = f'{at} duration: "{generator.randrange(5, 60)}us"'
    traffic = [
        'traffic { pattern: PERMUTATION size: "300kB" verify: true }',
        'traffic { pattern: INCAST size: "8kB" count: 25 op: SEND }',
        'traffic { pattern: ALL_TO_ALL size: "20kB" op: READ }',
        'traffic { pattern: RING_ALL_REDUCE size: "400kB" }',
        'traffic { pattern: POISSON load: 0.4 duration: "100us" size: "30kB" }',
        '''flow { name: "fill" from: "h0" to: "h7" size: "100kB" count: 4 qps: 2 }
           flow { from: "h7" to: "h3" op: SEND size: "8B" count: 5 pingpong: true after: "fill" }'''
    ]
    faults = [
        "packet { probability: 0.01 } drop {}",
        'packet { from: "h0" nth: 9 burst: 2 } corrupt {}',
        'packet { from: "h7" every: 11 } reorder { behind: 2 }',
        f'packet {{ link: ["{lower}", "{upper}"] probability: 0.1 }} delay {{ by: "3us" }}',
        f"{when} mark_ecn {{}}",
        f"{when} duplicate {{}}",
        f"{when} link_down {{ {link} }}",
        f'{when} link_slow {{ {link} rate: "10Gb/s" delay: "50ns" }}',
        f'{when} switch_down {{ name: "{upper}" }}',
        f'{when} pause_storm {{ host: "h0" }}',
        f'{when} partition {{ hosts: ["h0", "h5"] }}',
        f'{when} refuse_dma {{ host: "h7" }}',
        f'{at} qp_error {{ host: "h3" }}',
        f'{at} fatal_error {{ host: "h6" }}',
        f'{when} remove_device {{ host: "h1" }}',
        'command { host: "h7" nth: 12 } fail_command {}']
    ending = pick(["", 'time: "70us"', 'value: "fabric.sent_packets" at_least: 900', ""])
    return "\n".join([f"seed: {seed}", network, *generator.sample(traffic, 2),
                      'until { time: "10ms" }', f"until {{ {ending} }}" if ending else "",
                      *(f"fault {{ {fault} }}" for fault in generator.sample(faults, seed % 4))])


@pytest.mark.parametrize("seed", range(int(os.environ.get("WEFT_SPLIT_SEEDS", 24))))
def test_windows_and_ranks_change_no_result(weft, seed):
    call = [weft.write("s.txtpb", random_scenario(seed)), "--series", "50us"]
    expected = results(weft, "out1", *call, *IN_ORDER)
    assert results(weft, "out2", *call) == expected
    assert results(weft, "out3", *call, "--jobs", (2, 3, 8)[seed % 3]) == expected


@pytest.mark.parametrize("scenario", ["incast", "rails", "pfc-deadlock", "efa-spray", "victim",
                                      "lost-packet", "path-gone", "switch-mtu"])
def test_the_librarys_scenarios_give_the_same_on_three_ranks(weft, scenario):
    assert results(weft, "out1", scenario) == results(weft, "out2", scenario, "--jobs", 3)


@pytest.mark.parametrize("launcher", [open_mpi(2), open_mpi(3), open_mpi(8), mpich(3)])
def test_mpi_gives_the_same_files(weft, launcher):
    scenario = weft.write("s.txtpb", """
        fat_tree { k: 4 switch { pfc: true } }
        traffic { pattern: RING_ALL_REDUCE size: "200kB" }
        traffic { pattern: INCAST size: "100kB" verify: true }
        fault { packet { probability: 0.01 } drop {} }
        fault { at: "20us" link_down { between: ["edge0", "agg0"] } }""")
    everything = ["--trace", "--capture", "--series", "50us"]
    assert (results(weft, "out1", scenario, *everything) ==
            results(weft, "out2", scenario, *everything, "--split", launcher=launcher))


def kill_a_rank(weft, run):
    def ranks():
        return sorted(pid for pid, words in weft.processes().items()
                      if words.startswith(str(weft.program)))

    wait_until(lambda: len(ranks()) == 3 and any((weft.directory / "out").glob(".*")), "the ranks")
    os.kill(ranks()[-1], signal.SIGKILL)
    result = run.wait()
    wait_until(lambda: not weft.processes(), "the other ranks to end")
    return result


def test_a_job_that_dies_ends_the_run(weft):
    run = weft.start("run", weft.write("s.txtpb", ENDLESS), "--jobs", 3, "--out", "out")
    assert "rank 2" in kill_a_rank(weft, run).expect(125).err


def test_an_mpi_rank_that_dies_ends_the_run(weft):
    run = weft.start("run", weft.write("s.txtpb", ENDLESS), "--split", "--out", "out",
                     launcher=open_mpi(3))
    result = kill_a_rank(weft, run)
    assert result.status != 0
    assert "exited on signal 9" in " ".join((result.out + result.err).split())


def test_ctrl_c_and_timeouts_end_all_jobs_with_a_report(weft):
    call = ["run", weft.write("s.txtpb", ENDLESS), "--jobs", 2, "--out"]
    weft(*call, "late", "--timeout", "300ms").expect(124)
    run = weft.start(*call, "out")
    wait_until(lambda: any((weft.directory / "out").glob(".*")), "the run")
    run.interrupt()
    run.wait().expect(130)
    assert [weft.report(out)["ended_by"] for out in ("late", "out")] == ["timeout", "signal"]
    assert weft.leftovers() == []


@pytest.mark.parametrize("options, words", [
    (["--jobs", "2", "--", "true"], "only a fabric of simulated hosts"),
    (["incast", "--jobs", "2", "--clock", "paced"], "--clock paced"),
    (["incast", "--jobs", "2", "--fabric", "x"], "--fabric"),
    (["incast", "--jobs", "0"], "from 1 to 64"),
    (["incast", "--jobs", "two"], "from 1 to 64")])
def test_what_cannot_be_divided_is_refused(weft, options, words):
    assert words in weft("run", *options).expect(2).err


@pytest.mark.parametrize("options, words", [
    (["--fault", "packet { nth: 5 } drop {}"], "counts the packets of several senders"),
    (["--fault", 'packet { from: "h1" nth: 5 } qp_error {}'], "acts in the instant"),
    (["--set", "until.finding=flow-failed"], "in the instant of a finding"),
    (["--set", "star.delay=0"], "a link has no delay")])
def test_a_run_whose_nodes_are_coupled_takes_one_rank_and_says_why(weft, options, words):
    scenario = 'star { hosts: 4 } traffic { pattern: INCAST size: "50kB" }'
    call = ["run", weft.write("s.txtpb", scenario), *options]
    alone, divided = weft(*call), weft(*call, "--jobs", 2)
    assert words in divided.err and (divided.status, divided.out) == (alone.status, alone.out)


def test_ranks_that_read_different_scenarios_are_refused(weft):
    choose = 'exec "$0" "$@" $(test $OMPI_COMM_WORLD_RANK = 0 && echo incast || echo victim)'
    result = weft("run", "--split", launcher=[*open_mpi(2), "sh", "-c", choose])
    assert "different scenarios" in result.expect(2).err


def test_a_missing_mpi_library_is_named(weft):
    result = weft("run", "incast", "--split", launcher=open_mpi(2),
                  env={"WEFT_MPI_LIBRARY": "libnone.so"})
    assert "libnone.so" in result.expect(125).err
