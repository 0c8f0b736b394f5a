# SPDX-License-Identifier: Apache-2.0
"""The command that nrt-tracectl gives for neuron-explorer's Parquet table, run with DuckDB."""

import json
import re
import shlex
import subprocess

import explorer
from engines import conda
from harness import SOURCE, ctl


def test_the_advised_command_gives_rows_that_diagnose_reads(folder):
    duckdb = conda("duckdb", "duckdb-cli") / "bin/duckdb"
    rows = explorer.table_rows(explorer.simulate(folder / "job", "straggler"))
    (folder / "rows.jsonl").write_text(explorer.lines(rows))
    subprocess.run([duckdb, "-c", "COPY (FROM 'rows.jsonl') TO 'SystemProfileEvents.parquet'"], cwd=folder, check=True)

    message = ctl("diagnose", folder / "SystemProfileEvents.parquet", status=1).stderr.decode()
    (command,) = re.findall("duckdb .*", message)
    assert command in (SOURCE / "docs/how-to/saved-traces.md").read_text()
    subprocess.run([duckdb, *shlex.split(command)[1:]], cwd=folder, check=True)

    verdict = ctl("diagnose", "--format=json", folder / "events.jsonl").stdout
    assert verdict == ctl("diagnose", "--format=json", folder / "rows.jsonl").stdout
    assert [(each["kind"], each["culprits"]) for each in json.loads(verdict)["findings"]] == [("straggler", [3])]
