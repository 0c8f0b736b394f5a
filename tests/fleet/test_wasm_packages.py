# SPDX-License-Identifier: Apache-2.0
"""Real npm packages under the WASM preload: their output is unchanged, and their trees are sound."""

import json
import os
import subprocess

import pytest
from engines import npm
from harness import CTL, SOURCE

LUA = """const { LuaFactory } = require('wasmoon');
new LuaFactory().createEngine().then(async (lua) => {
    lua.global.set('twice', (n) => 2 * n);
    console.log(await lua.doString(`local sum = 0
        for i = 1, ${process.argv[2]} do
            if not pcall(function() error('no') end) then sum = sum + twice(i) end
        end
        return sum`));
});"""
PYODIDE = """import { loadPyodide } from 'pyodide';
console.log((await loadPyodide()).runPython('import json; json.dumps(list(range(4)))'));"""
ESBUILD = """require('esbuild-wasm')
    .transform('const add = (a: number, b: number) => a + b', { loader: 'ts', minify: true })
    .then(({ code }) => console.log(code));"""


@pytest.fixture(scope="module")
def packages():
    return npm("wasm", "sql.js@1.17.0", "wasmoon@1.16.0", "esbuild-wasm@0.28.2") / "node_modules"


def stacks(packages, folder, *command, text=""):
    """Runs the script with and without the profiler, and returns the paths of its tree."""
    options = {"input": text, "capture_output": True, "text": True, "env": {**os.environ, "NODE_PATH": packages}}
    plain = subprocess.run(["node", *command], **options)
    ours = subprocess.run([CTL, "wasm-profile", "--format=folded", "-o", folder / "stacks", *command], **options)
    assert (ours.returncode, ours.stdout, ours.stderr) == (0, plain.stdout, plain.stderr) and plain.stdout
    return [line.rsplit(" ", 1)[0].split(";") for line in (folder / "stacks").read_text().splitlines()]


def test_sql_js(packages, folder):
    assert len(stacks(packages, folder, SOURCE / "tests/bench/wasm/sqlite.cjs", "2000")) > 1000


def test_caught_lua_errors_do_not_deepen_the_tree(packages, folder):
    (folder / "lua.js").write_text(LUA)
    few, many = (max(map(len, stacks(packages, folder, folder / "lua.js", count))) for count in ("2", "100"))
    assert many < few + 10 < 100


def test_esbuilds_command(packages, folder):
    command = packages / "esbuild-wasm/bin/esbuild", "--minify"
    assert len(stacks(packages, folder, *command, text="let answer = 6 * 7")) > 1000
    flat = subprocess.run([CTL, "wasm-profile", "--flat", "--format=json", *command], input=b"1", capture_output=True)
    assert len(json.loads(flat.stdout)["functions"]) == 30


def test_esbuilds_library_which_starts_a_process(packages, folder):
    (folder / "build.js").write_text(ESBUILD)
    assert len(stacks(packages, folder, folder / "build.js")) > 1000


def test_pyodide_has_more_paths_than_fit_and_each_cost_keeps_its_function(folder):
    (folder / "node_modules").symlink_to(npm("pyodide", "pyodide@314.0.8") / "node_modules")
    (folder / "hello.mjs").write_text(PYODIDE)
    command = CTL, "wasm-profile", "--top=1000000", "--format=json", "-o", folder / "flat", folder / "hello.mjs"
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    names = [each["frame"]["function_name"] for each in json.loads((folder / "flat").read_text())["functions"]]

    assert result.stdout == "[0, 1, 2, 3]\n" and "(other call paths)" in result.stderr and "lost" not in result.stderr
    assert len(names) > 1000 and not {"(after lost events)", "(other call paths)", "(all)"} & set(names)
