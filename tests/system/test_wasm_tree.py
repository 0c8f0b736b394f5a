# SPDX-License-Identifier: Apache-2.0
"""That a WASM module's tree is true: its frames, their names and their costs. Each is made from the event log and
from --fold, which must agree."""

import json
import random
import subprocess
from collections import Counter

import pytest
from harness import ctl
from wasm_tools import RUNNER, SOURCES, assemble, compile_source, nodes, paths, profile, run, tree_of

UNWIND = ["--imports", SOURCES / "unwind.mjs", "--invoke", "main"]
UNWOUND = {
    "main": 1,
    "main;env.invoke": 3,
    "main;env.invoke;risky": 3,
    "main;env.invoke;risky;env.throw": 3,
    "main;work": 3,
}


def test_an_exception_of_the_host_closes_the_frames_that_it_passes(folder):
    _, root = profile(assemble(folder, "unwind.wat"), folder, "3", options=UNWIND)
    assert paths(root, "calls") == UNWOUND and root["children"]["work"]["exclusive_cpu"] == 18000


def test_a_module_that_1_0_0_instrumented_is_refused(folder):
    text = '(module (import "nrt_trace" "event" (func (param i32 i32 i64 i64))) (func (export "_start")))'
    result = subprocess.run([RUNNER, assemble(folder, text)], capture_output=True)
    assert result.returncode == 1 and b"run 'nrt-tracectl wasm-instrument' on its original again" in result.stderr


CAUGHT = """(module (import "env" "invoke" (func $invoke)) (table (export "table") funcref (elem $risky))
  (func $fail (local i32)
    (loop (br_if 0 (i32.lt_u (local.tee 0 (i32.add (local.get 0) (i32.const 1))) (i32.const 10))))
    %s)
  (func $deep (call $deep))
  (func $risky (call $fail))
  (func $tidy (export "tidy"))
  (func $run (export "run") (call $invoke) (call $invoke)))"""
CATCHER = """let exports;
export const attach = (instance) => ({ exports } = instance);
export default { env: { invoke() { try { exports.table.get(0)(); } catch { exports.tidy(); } } } };"""


def test_a_trap_that_the_host_catches_keeps_its_cost_and_closes_its_frames(folder):
    (folder / "host.mjs").write_text(CATCHER)
    options = ["--imports", folder / "host.mjs", "--invoke", "run"]
    _, root = profile(assemble(folder, CAUGHT % "unreachable"), folder, options=options)
    assert paths(root["children"]["env.invoke"], "exclusive_cpu") == {
        "env.invoke": 0,
        "env.invoke;risky": 0,
        "env.invoke;risky;fail": 120,
        "env.invoke;tidy": 0,
    }


def test_a_stack_overflow_that_the_host_catches_closes_its_frames(folder):
    (folder / "host.mjs").write_text(CATCHER)
    module = assemble(folder, CAUGHT % "(call $deep)")
    command = "wasm-profile", "--imports", folder / "host.mjs", "--invoke", "run", "--depth=2", "--calls"
    root = json.loads(ctl(*command, "--format=json", module).stdout)
    assert paths(root, "calls") == {"run": 1, "run;env.invoke": 2, "run;env.invoke;risky": 2, "run;env.invoke;tidy": 2}


def random_program(chance):
    """Functions that call later ones, branch, throw and catch. Returns its text, and what a run costs on each path."""
    count, costs = 7, Counter()

    def block(index, depth):
        kinds = ["work", "work", "call", "call", "skip"] + ["try", "loop", "leave", "throw", "delegate"] * (depth < 2)
        return [
            (kind, chance.randint(index + 1, count), *(block(index, depth + 1) for _ in range(2 * (depth < 2))))
            for kind in chance.choices(kinds, k=chance.randint(1, 3))
        ]

    def text(steps, depth):
        def one(kind, callee, first=(), second=()):
            again = f"(br_if 0 (local.tee {depth} (i32.eqz (local.get {depth}))))"
            return {
                "work": lambda: "(drop (i32.const 0))",
                "call": lambda: f"(call $f{callee})",
                "skip": lambda: f"(if (i32.const 0) (then (call $f{callee})))",
                "try": lambda: f"(try (do {text(first, depth + 1)}) (catch $e {text(second, depth + 1)}))",
                "delegate": lambda: f"(try (do {text(first, depth + 1)}) (delegate 0))",
                "loop": lambda: f"(local.set {depth} (i32.const 0)) (loop {text(first, depth + 1)} {again})",
                "leave": lambda: "return" if callee % 2 else f"(br {depth})",
                "throw": lambda: "(throw $e)",
            }[kind]()

        return " ".join(one(*step) for step in steps)

    def execute(steps, path):
        """Returns "leave" or "throw" if the steps end that way."""
        for kind, callee, *blocks in steps:
            costs[path] += {"work": 2, "skip": 1, "loop": 2}.get(kind, 0)
            end = kind if kind in ("leave", "throw") else None
            if kind == "call" and execute(bodies[callee], f"{path};f{callee}") == "throw":
                end = "throw"
            if kind in ("try", "delegate"):
                end = execute(blocks[0], path)
            if kind == "try" and end == "throw":
                end = execute(blocks[1], path)
            for _ in range(2 * (kind == "loop")):
                if end := execute(blocks[0], path):
                    break
                costs[path] += 3
            if end:
                return end

    bodies = [[("try", 0, [("call", callee)], [("work", 0)]) for callee in range(1, count)]]
    bodies += [block(index, 0) for index in range(1, count)] + [[("work", 0)]]
    execute(bodies[0], "f0")
    functions = "".join(f"(func $f{index} (local i32 i32) {text(body, 0)})" for index, body in enumerate(bodies))
    return f'(module (tag $e) {functions} (export "run" (func $f0)))', +costs


@pytest.mark.parametrize("seed", range(5))
def test_random_programs_with_exceptions_cost_what_a_model_says(folder, seed):
    text, expected = random_program(random.Random(seed))
    _, root = profile(assemble(folder, text), folder)
    assert +Counter(paths(root, "exclusive_cpu")) == expected


def test_the_module_catches_what_a_host_function_throws(folder):
    text = """(module (import "env" "throw" (func $throw)) (func $risky (call $throw)) (func $work)
      (func $run (export "run") (try (do (call $risky)) (catch_all (call $work)))))"""
    _, root = profile(assemble(folder, text), folder, options=[*UNWIND[:-1], "run"])
    assert list(paths(root, "calls")) == ["run", "run;risky", "run;risky;env.throw", "run;work"]


def test_the_newer_form_of_exceptions_is_refused_by_name():
    body = b"\0\x1f\x40\0\x0b\x0b"
    module = b"\0asm\1\0\0\0" + b"\1\4\1\x60\0\0" + b"\3\2\1\0" + b"\x0a\x08\1\6" + body
    assert b"try_table" in ctl("wasm-instrument", "-", input=module, status=1).stderr


def test_a_64_bit_memory(folder):
    text = """(module (memory i64 1) (func $run (export "run") (result i64)
      (drop (memory.grow (i64.const 2))) (i64.store (i64.const 70000) (i64.const 9)) (i64.load (i64.const 70000))))"""
    printed, root = profile(assemble(folder, text), folder)
    assert (printed, root["exclusive_cpu"], root["exclusive_mem"]) == ("9\n", 8, 2 * 65536)


def test_a_folded_profile_grows_with_the_paths_and_not_the_calls(folder):
    text = """(module (func $leaf) (func $run (export "run") (param i32)
      (loop (call $leaf) (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1)))))))"""
    module = assemble(folder, text)
    ctl("wasm-instrument", module, "-o", folder / "traced.wasm")
    lines = run(RUNNER, "--fold", "--invoke", "run", folder / "traced.wasm", 3_000_000)
    assert [json.loads(line)["count"] for line in lines.splitlines()] == [1, 3_000_000]
    (folder / "twice").write_text(2 * lines)
    assert paths(tree_of(folder / "twice", module), "calls") == {"run": 2, "run;leaf": 6_000_000}
    assert b"line 1" in ctl("tree", "--costs", "-", input=lines.splitlines()[1].encode(), status=1).stderr


def test_many_paths_fold_as_they_log(folder):
    """A binary tree of calls, with 8,191 paths."""
    less = "(i32.sub (local.get 0) (i32.const 1))"
    body = f"(param i32) (if (local.get 0) (then (call $a {less}) (call $b {less})))"
    _, root = profile(assemble(folder, f'(module (func $a (export "run") {body}) (func $b {body}))'), folder, "12")
    assert Counter(paths(root, "calls").values()) == {1: 8191}


@pytest.mark.parametrize("rounds, status, trapped", [("5", 0, 0), ("6", 134, 1)])
def test_joined_calls_keep_their_inlined_callers(folder, rounds, status, trapped):
    module = compile_source(folder / "leaves.wasm", "leaves.c", "-O1", "-g")
    calls = paths(profile(module, folder, rounds, "5", status=status)[1], "calls")
    assert {path.split("run;")[-1]: count for path, count in calls.items() if path.endswith("divide")} == {
        "directly;divide": 10 + trapped,
        "by_table;divide": 5,
        "divide": 10,
    }


# Names


IMPORTS = ["--imports", SOURCES / "imports.mjs", "--invoke", "run"]


def test_imports_are_named_by_module_and_field(folder):
    assert list(profile(assemble(folder, "imports.wat"), folder, options=IMPORTS)[1]["children"]) == ["l.0", "v.0"]


def test_functions_with_one_name_stay_apart(folder):
    module = assemble(folder, '(module (func (export "f1")) (func (export "f2")) (func (export "f1 #2")))')
    module.write_bytes(module.read_bytes().replace(b"f2", b"f1"))
    events = "".join(f'{{"pc":{pc},"event_type":"Call","cpu_cost":0,"mem_cost":0}}\n' for pc in (2, 5, 8))
    (folder / "calls").write_text(events)
    assert list(paths(tree_of(folder / "calls", module), "calls"))[-1] == "f1;f1 #2;f1 #2 #2"


@pytest.fixture(scope="module")
def pay(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pay")
    return {
        "debug": compile_source(folder / "debug.wasm", "pay.rs", "-g"),
        "release": compile_source(folder / "release.wasm", "pay.rs", "-g", "-Copt-level=z", "-Clto"),
    }


def test_two_closures_stay_apart(pay, folder):
    _, root = profile(pay["debug"], folder, "1000", options=["--invoke", "closures"])
    closures = root["children"]["pay::apply"]["children"].values()
    costs = {node["frame"]["line_number"]: node["exclusive_cpu"] for node in closures}
    assert costs.keys() == {9, 10} and costs[9] < 100 and costs[10] > 10_000


def test_a_release_build_has_its_inlined_functions(pay, folder):
    _, root = profile(pay["release"], folder, "1000", options=["--invoke", "process_payment"])
    inlined = root["children"]["pay::verify_sig"]
    assert root["frame"]["function_name"] == "pay::process_payment"
    assert inlined["frame"]["line_number"] == 2 and inlined["inclusive_cpu"] > 5 * 1000
    assert len((folder / "costs.jsonl").read_text().splitlines()) < 200, "the loop must not write events"


# Costs on request


@pytest.mark.parametrize("name", ["debug", "release"])
def test_rusts_allocations(pay, folder, name):
    _, root = profile(pay[name], folder, "1000", options=["--invoke", "process_payment"], flags=["--allocations"])
    assert root["inclusive_mem"] == root["children"]["pay::make_receipt"]["inclusive_mem"] == 4096
    (charged,) = (node for node in nodes(root) if node["exclusive_mem"])
    assert any("alloc" in callee for callee in charged["children"])


@pytest.mark.parametrize("flags", [[], ["-mtail-call"]])
def test_an_allocation_counts_once_for_its_caller(folder, flags):
    module = compile_source(folder / "heap.wasm", "heap.c", "-O2", "-g", "-fno-builtin", *flags)
    sizes = +Counter(paths(profile(module, folder, flags=["--allocations"])[1], "exclusive_mem"))
    sizes = {path.removeprefix("(all);").removeprefix("run;"): size for path, size in sizes.items()}
    assert sizes == {"run": 7, "make_table": 120, "grow_list": 1500}


def test_a_module_with_no_allocator_is_said_to_have_none(folder):
    assert b"stripped" in ctl("wasm-instrument", "--allocations", assemble(folder, "args.wat")).stderr


def test_control_instructions_on_request(folder):
    _, root = profile(assemble(folder, "unwind.wat"), folder, "3", options=UNWIND, flags=["--count-control"])
    # A loop counts once, and its br_if each time round.
    assert paths(root, "exclusive_cpu") == {
        **dict.fromkeys(UNWOUND, 0),
        "main": 1 + 3 * (2 + 4 + 1),
        "main;env.invoke;risky": 3,
        "main;work": 3 * (1 + 7000),
    }


def test_host_functions_are_charged_even_if_they_throw(folder):
    (folder / "costs").write_bytes(b'\xef\xbb\xbf{"env.throw": 4294967295,\r\n"env.invoke": 5, "other.f": 1}\r\n')
    flags = ["--host-costs", folder / "costs"]
    costs = paths(profile(assemble(folder, "unwind.wat"), folder, "3", options=UNWIND, flags=flags)[1], "exclusive_cpu")
    assert (costs["main;env.invoke"], costs["main;env.invoke;risky;env.throw"]) == (15, 3 * 4294967295)


@pytest.mark.parametrize(
    "table, words, status",
    [
        (b'{"l.0": 1.5}', b"whole number", 1),
        (b'{"l.0": 4294967296}', b"whole number", 1),
        (b'{"l": {"0": 1}}', b"whole number", 1),
        (b'{"l.0": 1, "l.0": 2}', b"twice", 1),
        (b"[]", b"JSON object", 1),
        (b"", b"not JSON", 1),
        ('{"l.0": 1}'.encode("utf-16"), b"UTF-16", 1),
        (b'{"l.0": 1}', b"1 of the 2 imported", 0),
    ],
)
def test_a_fault_in_the_table_of_host_costs_is_named(folder, table, words, status):
    module = assemble(folder, "imports.wat")
    assert words in ctl("wasm-instrument", "--host-costs", "-", module, input=table, status=status).stderr


# Arguments


def test_an_argument_must_fit_its_type(folder):
    text = """(module (import "wasi_snapshot_preview1" "sched_yield" (func (result i32)))
      (func (export "f") (param i32 i64 f32) (result i32 i64 f32) local.get 0 local.get 1 local.get 2))"""
    ctl("wasm-instrument", assemble(folder, text), "-o", folder / "traced.wasm")
    for words, expected in {
        "4294967295 -9223372036854775808 1.5": "-1 -9223372036854775808 1.5",
        "1e3 0xffffffffffffffff -Infinity": "1000 -1 -Infinity",
        "1.5 0 0": "argument 1 of f is an i32",
        "99999999999 0 0": "argument 1 of f is an i32",
        "-2147483649 0 0": "argument 1 of f is an i32",
        "0 18446744073709551616 0": "argument 2 of f is an i64",
        "0 0 1e39": "argument 3 of f is an f32",
        "0 0": "takes 3 arguments",
    }.items():
        command = [RUNNER, "--invoke", "f", folder / "traced.wasm", *words.split()]
        result = subprocess.run(command, capture_output=True, text=True)
        assert expected in result.stderr and result.returncode == 2 * ("argument" in expected)


def own_costs(costs, module):
    """Each function's, and whether some paths did not fit."""
    flat = ctl("tree", "--costs", costs, "--wasm", module, "--top=100000", "--format=json")
    keys, functions = ("exclusive_cpu", "exclusive_mem", "calls"), json.loads(flat.stdout)["functions"]
    own = {each["frame"]["function_name"]: [each[key] for key in keys] for each in functions}
    return own, b"(other call paths)" in flat.stderr


@pytest.mark.parametrize("name", ["debug", "release"])
def test_own_costs_stay_exact_when_the_paths_do_not_fit(pay, folder, monkeypatch, name):
    module, options = pay[name], ["--invoke", "process_payment"]
    profile(module, folder, "100", options=options, flags=["--allocations"])
    exact, overflowed = own_costs(folder / "folded.jsonl", module)
    assert not overflowed

    for limit in "1", "4":
        with monkeypatch.context() as limited:
            limited.setenv("NRT_TRACE_CALL_PATHS", limit)
            run(RUNNER, "--fold", "-o", folder / "full.jsonl", *options, folder / "traced.wasm", "100")
            for costs in "costs.jsonl", "folded.jsonl", "full.jsonl":
                assert own_costs(folder / costs, module) == (exact, True), (limit, costs)
        assert own_costs(folder / "full.jsonl", module) == (exact, True)


def test_a_full_tree_stops_growing(folder, monkeypatch):
    less = "(i32.sub (local.get 0) (i32.const 1))"
    body = f"(param i32) (if (local.get 0) (then (call $a {less}) (call $b {less})))"
    monkeypatch.setenv("NRT_TRACE_CALL_PATHS", "100")
    _, root = profile(assemble(folder, f'(module (func $a (export "run") {body}) (func $b {body}))'), folder, "12")
    calls = paths(root, "calls")
    assert sum(calls.values()) == 8191 and len(calls) == len(["(all)", "(other call paths)", "a", "b"]) + 100
