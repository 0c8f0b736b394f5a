# SPDX-License-Identifier: Apache-2.0
"""The queries of docs/reference/history.md, as they stand, on DuckDB and ClickHouse over three simulated hosts."""

import json
import re
import shutil
import subprocess

import pytest
from engines import conda, npm
from harness import DATA, SOURCE, Daemon, ctl, wait_for

CHDB = "process.stdout.write(require(process.argv[1]).query(require('fs').readFileSync(0, 'utf8'), 'JSONEachRow'))"


def duckdb(query, folder):
    command = [conda("duckdb", "duckdb-cli") / "bin/duckdb", "-json", "-cmd", "SET autoinstall_known_extensions=false"]
    return json.loads(subprocess.check_output([*command, "-c", query], cwd=folder))


def clickhouse(query, folder):
    command = ["node", "-e", CHDB, npm("chdb", "chdb") / "node_modules/chdb"]
    lines = subprocess.check_output(command, input=query, cwd=folder, text=True).splitlines()
    return [json.loads(line) for line in lines]


def queries(heading):
    section = (SOURCE / "docs/reference/history.md").read_text().split(f"### {heading}\n")[1].split("\n### ")[0]
    return re.findall(r"(?s)```sql\n(.*?)```", section)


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
    ranks, days = (engine(query, fleet) for query in queries(heading))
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
    assert engine(queries(heading)[1], fleet)


@pytest.mark.parametrize("engine, heading", [(duckdb, "DuckDB"), (clickhouse, "ClickHouse")])
def test_the_files_of_an_older_release_may_lie_among_them(fleet, engine, heading):
    """They have fewer columns, and an engine takes the columns from the first file."""
    (stored,) = DATA.glob("histories/1.1.0/host=*")
    for name, ranks in ("host=z", 9), ("host=a", 10):
        shutil.copytree(stored, fleet / name)

        slowest, days = (engine(query, fleet) for query in queries(heading))

        assert len(slowest) == ranks and days
