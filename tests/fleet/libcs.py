# SPDX-License-Identifier: Apache-2.0
"""Programs as an image with another libc has them."""

import subprocess

from engines import conda, debian

LIBNRT = """
int nrt_init(int framework, const char *version, const char *fal) { return framework + 40; }
int nrt_sys_trace_stop(void) { return 42; }
"""
EXTENSION = """
int nrt_init(int, const char *, const char *);
int start(void) { return nrt_init(1, "", ""); }
"""
# It loads libnrt late and locally, as Python does, and ends by way of several of libc's hooks.
MAIN = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
int main(void) {
    int status, (*start)(void) = dlsym(dlopen(FOLDER "/extension.so", RTLD_NOW), "start");
    int (*stop)(void) = dlsym(dlopen(FOLDER "/libnrt.so", RTLD_NOW), "nrt_sys_trace_stop");
    if (fork() == 0)
        _exit(43);
    waitpid(-1, &status, 0);
    printf("%d %d %d %d\\n", start(), stop(), WEXITSTATUS(status), dlsym(RTLD_NEXT, "puts") == (void *)puts);
    fflush(stdout);
    return execl(FOLDER "/last", "last", "a", "b", "c", "d", "e", "f", "g", "h", NULL);
}
"""
# Without libdl.
LAST = """
#include <unistd.h>
int main(int argc, char **argv) { _exit(argc != 9 || write(1, argv[8], 1) != 1); }
"""


def glibc(version):
    return conda(f"glibc-{version}", f"sysroot_linux-64={version}") / "x86_64-conda-linux-gnu/sysroot"


def musl():
    return debian("musl", "musl", "musl-dev")


def compiler_for(libc):
    """Debian's gcc would look in its own folders first, whatever the sysroot."""
    if libc == "musl":
        headers, libraries = (musl() / f"usr/{kind}/x86_64-linux-musl" for kind in ("include", "lib"))
        return ["gcc", "-nostdinc", f"-I{headers}", f"-B{libraries}", f"-L{musl()}/lib/x86_64-linux-musl"]
    root = glibc(libc)
    return ["gcc", f"--sysroot={root}", f"-B{root}/usr/lib64", f"-L{root}/lib64", f"-L{root}/usr/lib64"]


class Job:
    """For "musl", or a version of glibc. `command` prints OUTPUT."""

    OUTPUT = "41 42 43 1\nh"

    def __init__(self, folder, libc):
        self.folder, self.command, self.compiler = folder, [folder / "main"], compiler_for(libc)
        self.libraries = musl() / "lib/x86_64-linux-musl" if libc == "musl" else glibc(libc) / "lib64"
        loader = f"-Wl,--dynamic-linker={self.libraries}/{'libc.so' if libc == 'musl' else 'ld-linux-x86-64.so.2'}"
        folder.mkdir()
        self.build("libnrt.so", LIBNRT, "-shared", "-Wl,--hash-style=sysv")
        self.build("extension.so", EXTENSION, "-shared", f"-L{folder}", "-lnrt")
        self.build("main", MAIN, loader, "-ldl")
        self.build("last", LAST, loader)

    def build(self, name, source, *flags):
        flags += "-fPIC", f'-DFOLDER="{self.folder}"', f"-Wl,--disable-new-dtags,-rpath={self.folder}:{self.libraries}"
        command = *self.compiler, "-xc", "-", "-o", self.folder / name, *flags
        subprocess.run(command, input=source, text=True, check=True)
