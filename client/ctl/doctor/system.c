/* SPDX-License-Identifier: Apache-2.0 */
/* What this kernel and this Python allow of the facts. Each is tried on this process or a child, so a job in
 * another sandbox may get less. */
#include "client/ctl/doctor/check.h"
#include "client/relay/stacks/python-layout.h"
#include "common/base/pidfd.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#define PYTHON_PATIENCE_MS 10000

void check_threads(const struct subject *subject, struct result *result) {
    static const struct {
        const char *file, *gives;
    } files[] = {
        {"mem", "stacks"},
        {"syscall", "what a thread waits for"},
        {"io", "reads and writes"},
        {"schedstat", "waits for a CPU"},
        {"children", "child processes"},
    };
    CLEANUP(closep) int thread = open("/proc/thread-self", O_PATH | O_DIRECTORY | O_CLOEXEC);

    (void)subject;
    for (size_t i = 0; i < ELEMENTSOF(files); i++) {
        CLEANUP(closep) int fd = openat(thread, files[i].file, O_RDONLY | O_CLOEXEC);

        if (fd < 0)
            result_set(result, OUTCOME_LIMITED, "%s %s (%s)",
                       result->detail.size > 0 ? "," : "/proc does not show", files[i].gives, files[i].file);
    }
    if (result->outcome == OUTCOME_LIMITED)
        result->next =
            "Mount /proc, and let the sandbox read these files of a process's own. A kernel may be built without some.";
    else
        result_set(result, OUTCOME_OK,
                   "/proc shows memory, waits, reads and writes, scheduling and children");
}

static bool kernel_tells_ends(void) {
    pid_t child = fork();

    if (child == 0)
        _exit(0);
    if (child < 0)
        return false;

    CLEANUP(closep) int pidfd = pidfd_of(child);
    waitpid(child, NULL, 0);
    return pidfd_wait_status(pidfd, &(uint32_t){0}) > 0;
}

void check_exits(const struct subject *subject, struct result *result) {
    (void)subject;
    /* With this ignored, a child is gone before it can be asked about. */
    signal(SIGCHLD, SIG_DFL);
    if (kernel_tells_ends()) {
        result_set(result, OUTCOME_OK, "the kernel tells how any process ended");
        return;
    }
    result_set(result, OUTCOME_LIMITED,
               "only its parent learns which signal killed a process, as before Linux 6.15");
    result->next = "Put 'nrt-tracectl run' before the launcher, such as torchrun, and not after it.";
}

/* Prints the minor version, and whether the build is one whose stacks the relay can read. */
static const char python_probe[] =
    "import ctypes, sys, sysconfig\n"
    "plain = sys.version_info[3] == 'final' and not sysconfig.get_config_var('Py_GIL_DISABLED')\n"
    "open = all(hasattr(ctypes.pythonapi, name) for name in ('_PyRuntime', 'PyModule_Create2'))\n"
    "sys.stdout.write('%d,%d' % (sys.version_info[1], plain and open))\n";

static pid_t spawn_python(int out) {
    char *const arguments[] = {(char *)"python3", (char *)"-I",         (char *)"-S",
                               (char *)"-c",      (char *)python_probe, NULL};
    posix_spawn_file_actions_t actions;
    pid_t child;

    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);

    int r = posix_spawnp(&child, arguments[0], &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return r == 0 ? child : -1;
}

static struct text ask_python(char *answer, size_t capacity) {
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return TEXT("");

    CLEANUP(closep) int in = ends[0];
    pid_t child = spawn_python(ends[1]);
    close(ends[1]);
    if (child < 0)
        return TEXT("");

    ssize_t size = poll(&(struct pollfd){.fd = in, .events = POLLIN}, 1, PYTHON_PATIENCE_MS) > 0
                       ? read(in, answer, capacity)
                       : 0;
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return (struct text){answer, (size_t)MAX(size, 0)};
}

void check_python(const struct subject *subject, struct result *result) {
    struct text answer = ask_python((char[16]){0}, 16), version;
    uint64_t minor;

    (void)subject;
    if (!text_split(&answer, ',', &version) || parse_u64(version, &minor) < 0 || minor > 99) {
        result_set(result, OUTCOME_NOT_CHECKED, "no python3 on the PATH answered");
        result->next = "Run this again in the job's environment.";
    } else if (minor >= PYTHON_MINOR_OLDEST && minor <= PYTHON_MINOR_NEWEST && text_equal(answer, TEXT("1")))
        result_set(result, OUTCOME_OK, "python3 is 3.%u, in a build whose stacks the relay knows",
                   (unsigned)minor);
    else {
        result_set(
            result, OUTCOME_LIMITED,
            "python3 is 3.%u, and the relay can read stacks only in a release of CPython 3.%u to 3.%u with the GIL",
            (unsigned)minor, PYTHON_MINOR_OLDEST, PYTHON_MINOR_NEWEST);
        result->next = "Use such a Python if verdicts are to name a line of code. All else works.";
    }
}
