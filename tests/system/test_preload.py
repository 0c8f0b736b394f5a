# SPDX-License-Identifier: Apache-2.0
"""Whatever a program is built with, it runs with the relay preloaded. tests/fleet has the other libcs."""

import os
import shutil
import subprocess

import pytest
from harness import BUILD, CTL, SANITIZED, SOURCE

pytestmark = pytest.mark.skipif(SANITIZED, reason="the hooks then need a sanitizer in every program")

LIBNRT = BUILD / "tests/libnrt/.libs"
STUB, HOOKS = (BUILD / f".libs/libnrt-trace-{name}.so" for name in ("relay", "hooks"))
JOB = """
#include <stdlib.h>
int nrt_init(int, const char *, const char *);
void standin_execution_begin(void), standin_execution_end(void);
int main(int argc, char **argv) {
    int status = nrt_init(1, "framework", "fal");
    standin_execution_begin();
    standin_execution_end();
    return argc > 1 ? ((volatile char *)malloc(1))[argc] : status;
}
"""
OWN_OPTIONS = 'const char *__asan_default_options(void) { return "detect_leaks=0"; }'


def build(folder, source, *flags):
    subprocess.run(["gcc", "-xc", "-", "-o", folder / "program", *flags], input=source, text=True, check=True)
    return folder / "program"


def build_job(folder, *flags, more=""):
    return build(folder, JOB + more, *flags, f"-L{LIBNRT}", f"-Wl,-rpath,{LIBNRT}", "-lnrt")


def run(*command, **variables):
    result = subprocess.run(command, env={**os.environ, **variables}, capture_output=True, text=True)
    return result.returncode, result.stderr


def executions(daemon):
    return sum((event["event_type"], event["phase"]) == ("nrt_execute", "stop") for event in daemon.fetch())


@pytest.mark.parametrize(
    "sanitizer, more, options",
    [("address", "", "detect_leaks=0"), ("address", OWN_OPTIONS, ""), ("undefined", "", ""), ("thread", "", "")],
    ids=["address", "address with its own options", "undefined", "thread"],
)
def test_a_program_with_a_sanitizer_is_traced(folder, daemon, sanitizer, more, options):
    # ThreadSanitizer does not know the larger random offsets of newer kernels.
    job = "setarch", "-R", build_job(folder, f"-fsanitize={sanitizer}", more=more)

    assert run(CTL, "run", "--", *job, ASAN_OPTIONS=options, TSAN_OPTIONS="report_bugs=0") == (0, "")
    assert executions(daemon) == 1


@pytest.mark.parametrize("more", ["", OWN_OPTIONS])
def test_the_preload_alone_lets_address_sanitizer_start(folder, daemon, more):
    job = build_job(folder, "-fsanitize=address", more=more)

    assert run("setarch", "-R", job, LD_PRELOAD=str(STUB), ASAN_OPTIONS="detect_leaks=0") == (0, "")


def test_a_program_that_has_all_default_options_is_traced(folder, daemon):
    job = build_job(folder, "-fsanitize=address", more=OWN_OPTIONS + OWN_OPTIONS.replace("asan", "lsan"))

    assert run(CTL, "run", "--", "setarch", "-R", job, ASAN_OPTIONS="verbosity=0") == (0, "")
    assert executions(daemon) == 1


def test_the_sanitizer_still_finds_a_bug(folder, daemon):
    status, errors = run(CTL, "run", "--", build_job(folder, "-fsanitize=address"), "overflow")

    assert status == 1 and "heap-buffer-overflow" in errors


def test_a_static_program_runs_and_its_child_is_traced(folder, daemon):
    job = build_job(folder).rename(folder / "job")
    launcher = build(folder, "#include <unistd.h>\nint main(int n, char **v) { execv(v[1], v + 1); }", "-static")

    assert run(CTL, "run", "--", launcher, job) == (0, "")
    assert executions(daemon) == 1


def test_two_copies_of_the_relay_trace_a_job_once(folder, daemon):
    for file in STUB, HOOKS:
        shutil.copy(file, folder)

    assert run(build_job(folder), LD_PRELOAD=f"{STUB}:{folder / STUB.name}") == (0, "")
    assert executions(daemon) == 1


def test_without_its_hooks_the_stub_passes_calls_on_and_says_so(folder, daemon):
    stub = shutil.copy(STUB, folder)

    status, errors = run("sh", "-c", f"true | {build_job(folder)}", LD_PRELOAD=stub)

    assert status == 0 and errors.count("cannot load libnrt-trace-hooks.so") == 1
    assert daemon.states() == []


def test_the_stub_needs_nothing_and_has_every_hook():
    def exports(library):
        names = subprocess.check_output(["nm", "-Dj", "--defined-only", library], text=True).split()
        return {name for name in names if not name.startswith("nrtt_stub_")}

    assert run(SOURCE / "tools/check-relay", STUB) == (0, "")
    assert exports(STUB) == exports(HOOKS) | {"__asan_default_options", "__lsan_default_options"}


def test_the_check_refuses_a_stub_that_needs_libc(folder):
    stub = build(folder, "#include <stdio.h>\nint hook(void) { return puts(0); }", "-shared", "-w")

    status, errors = run(SOURCE / "tools/check-relay", stub)

    assert status == 1 and "needs libc.so.6" in errors and "needs puts" in errors


@pytest.mark.parametrize("call, flag, refusal", [("strtoul", "-w", "strtoul"), ("ZSTD_isError", "-lzstd", "libzstd")])
def test_the_check_refuses_hooks_that_some_image_could_not_load(folder, call, flag, refusal):
    source = f"long {call}();\nlong hook(void) {{ return {call}(0, 0, 0); }}"
    command = ["cc", "-shared", "-fPIC", "-w", "-xc", "-", "-o", folder / HOOKS.name, flag]
    subprocess.run(command, input=source.encode(), check=True)
    (folder / STUB.name).symlink_to(STUB)

    status, errors = run(SOURCE / "tools/check-relay", folder / STUB.name)

    assert status == 1 and refusal in errors
