# SPDX-License-Identifier: Apache-2.0
"""The queries of docs/examples, as they stand, on DuckDB and ClickHouse over three simulated hosts."""

import json
import os
import shutil
import subprocess
import time

import pytest
from engines import conda, npm
from harness import DATA, SOURCE, Daemon, ctl, wait_for
from ranks import Rank, diagnose, run

CHDB = "process.stdout.write(require(process.argv[1]).query(require('fs').readFileSync(0, 'utf8'), 'JSONEachRow'))"


def duckdb(query, folder):
    command = [conda("duckdb", "duckdb-cli") / "bin/duckdb", "-json", "-cmd", "SET autoinstall_known_extensions=false"]
    return json.loads(subprocess.check_output([*command, "-c", query], cwd=folder))


def clickhouse(query, folder):
    command = ["node", "-e", CHDB, npm("chdb", "chdb") / "node_modules/chdb"]
    lines = subprocess.check_output(command, input=query, cwd=folder, text=True).splitlines()
    return [json.loads(line) for line in lines]


def queries(heading):
    names = "slowest-ranks", "latency", "goodput", "host-costs"
    return [(SOURCE / "docs/examples" / heading.lower() / f"{name}.sql").read_text() for name in names]


@pytest.fixture
def fleet(folder):
    """Each host's daemon writes its own history, in several frames, and all are copied to one place."""
    job = ["--scenario=straggler", "--hosts=3", "--few-events", "--executions=600"]
    ctl("simulate", *job, "--save", folder / "traces")
    for index, trace in enumerate(sorted((folder / "traces").iterdir())):
        daemon = Daemon(folder, HistoryDirectory=folder / f"own{index}", HostName=f"sim-node{index}").start()
        try:
            for path in trace, *[trace] * (index == 0):
                ctl("import", path)
                wait_for(lambda: set(daemon.states()) == {"exited"})
                daemon.ask("history")
        finally:
            daemon.stop()
        for host in (folder / f"own{index}").glob("host=*"):
            shutil.copytree(host, folder / "shared" / host.name)
    return folder / "shared"


@pytest.mark.parametrize("engine, heading", [(duckdb, "DuckDB"), (clickhouse, "ClickHouse")])
def test_the_documented_queries(fleet, engine, heading):
    ranks, days = (engine(query, fleet) for query in queries(heading)[:2])
    rows = json.loads(ctl("executions", "--format=json", fleet).stdout)["executions"]
    latencies = sorted(row["latency_ns"] / 1e6 for row in rows)

    assert len(ranks) == 6 and (ranks[0]["host"], int(ranks[0]["rank"])) == ("sim-node2", 5)
    assert [(day["date"], day["model"]) for day in days] == [("2026-01-01", "simulated-llm.neff")]
    assert days[0]["p50_ms"] == pytest.approx(latencies[len(rows) // 2], rel=0.025)
    assert days[0]["p99_ms"] == pytest.approx(latencies[len(rows) * 99 // 100], rel=0.025)


@pytest.mark.parametrize("host", ["a", "z"])
@pytest.mark.parametrize("engine, heading", [(duckdb, "DuckDB"), (clickhouse, "ClickHouse")])
def test_beside_what_1_1_0_stored(fleet, engine, heading, host):
    """Its files have no owner and fewer columns, and may be the first or the last that an engine opens."""
    shutil.copytree(DATA / "histories/1.1.0/host=sim-node0", fleet / f"host={host}")

    ranks = engine(queries(heading)[0].replace("LIMIT 10", "LIMIT 100"), fleet)

    assert sorted(int(row["rank"]) for row in ranks if row["host"] == host) == [0, 1, 2] and len(ranks) == 9
    assert all(engine(query, fleet) for query in queries(heading)[1:])


@pytest.mark.parametrize("engine, heading", [(duckdb, "DuckDB"), (clickhouse, "ClickHouse")])
def test_the_files_of_an_older_release_may_lie_among_them(fleet, engine, heading):
    """They have fewer columns, and an engine takes the columns from the first file."""
    (stored,) = DATA.glob("histories/1.1.0/host=*")
    for name, ranks in ("host=z", 9), ("host=a", 10):
        shutil.copytree(stored, fleet / name)

        slowest, days = (engine(query, fleet) for query in queries(heading)[:2])

        assert len(slowest) == ranks and days


def compute(culprit=None):
    return lambda rank, step: 148 if rank == culprit else 98


@pytest.fixture
def night(folder, start_daemon, start_producer):
    """On host a, a job hangs for a minute and is restarted. On b, one is slow for a while. Host c is well."""

    def begin(host, job_id, ago, restart=0):
        env = {"NRT_TRACE_DIR": str(folder / host), "NRT_TRACE_JOB": job_id, "SLURM_RESTART_COUNT": str(restart)}
        ranks = [Rank(rank, time.time_ns() - int(ago * 1e9)) for rank in range(4)]
        for each in ranks:
            each.call("nrt_load_collectives", 0, 0, g_device_id=each.rank, g_device_count=4)
        return ranks, [start_producer(events=32768, env=os.environ | env) for _ in ranks]

    def write(ranks, producers):
        for each, producer in zip(ranks, producers):
            each.events, events = each.events[getattr(each, "written", 0) :], each.events
            each.write(producer)
            each.events, each.written = events, len(events)

    def stored(key):
        daemons["b"].ask("history")
        lines = subprocess.check_output(["zstd", "-dc", *(folder / "b").glob("history/*/*/incidents-*")]).splitlines()
        return json.loads(lines[-1])[key]

    daemons = {}
    for host in "abc":
        (folder / host).mkdir()
        daemons[host] = start_daemon(folder / host, HistoryDirectory=folder / host / "history", HostName=host)

    ranks, producers = begin("a", "hung", 110)
    for each in ranks:
        each.now = 10000
    for each in run(ranks, 400, work=compute())[:3]:
        each.wait()
    write(ranks, producers)
    wait_for(lambda: "hangs" in daemons["a"].log())
    for each in producers:
        each.kill()
    for host, job_id, restart in ("a", "hung", 1), ("c", "well", 0):
        ranks, producers = begin(host, job_id, 0, restart)
        time.sleep(2)
        write(run(ranks, 20, work=compute()), producers)
        for each in producers:
            each.exit()

    # The daemon dates it by periods of 10 s, and counts those that were mostly slow. Both ends are then whole.
    ranks, producers = begin("b", "slow", 125 + (time.time() - 127.5) % 10)
    write(run(run(ranks, 400, work=compute()), 100, work=compute(2)), producers)
    wait_for(lambda: "held back" in daemons["b"].log())
    write(run(run(ranks, 200, work=compute(2)), 400, work=compute()), producers)
    wait_for(lambda: stored("until_ns"))
    for each in producers:
        each.exit()

    for host, daemon in daemons.items():
        wait_for(lambda daemon=daemon: set(daemon.states()) == {"exited"})
        daemon.ask("history")
        shutil.copytree(folder / host / f"history/host={host}", folder / f"shared/host={host}")
    return folder / "shared"


def test_the_queries_of_the_account_agree_with_history(night):
    found = json.loads(ctl("history", "--format=json", night).stdout)
    jobs = {each["job_id"]: each for each in found["jobs"]}
    assert [(each["host"], each["findings"]) for each in found["hosts"]] == [("a", 1), ("b", 1), ("c", 0)]
    assert found["hosts"][1]["hardware_ns"] == pytest.approx(15e9, rel=0.02)

    for engine, heading in (duckdb, "DuckDB"), (clickhouse, "ClickHouse"):
        goodputs, hosts = (engine(query, night) for query in queries(heading)[2:])

        assert len(goodputs) == len(jobs) and goodputs[0]["job_id"] == "hung"
        for row in goodputs:
            job = jobs[row["job_id"]]
            assert int(row["cores"]) == 4 and row["goodput"] == pytest.approx(job["goodput"], abs=0.02)
            for use in "productive", "startup", "restart":
                assert row[f"{use}_s"] == pytest.approx(job["time"][f"{use}_ns"] / 1e9, rel=0.02, abs=0.1)
        for row, host in zip(hosts, found["hosts"], strict=True):
            assert (row["host"], int(row["jobs"]), int(row["findings"])) == (host["host"], 1, host["findings"])
            for key in "lost", "hardware":
                assert row[f"{key}_s"] == pytest.approx(host[f"{key}_ns"] / 1e9, rel=0.02)

    night = shutil.copytree(night, night.with_name("aged"))
    # What the daemon stored of the slow stretch, first and last, is one finding.
    for path in [*night.glob("*/*/executions-*"), *night.glob("*/*/rollups-*")]:
        path.unlink()
    (straggler,) = diagnose("--job=slow", night)["findings"]
    assert straggler["until_ns"] and straggler["duration_ns"] == pytest.approx(15e9, rel=0.02)
