/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/watch/hook.h"

#include "client/ctl/verb.h"
#include "common/base/io.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <utlist.h>

#define RUNNING_MAX 16U
#define RUNS_MAX 1024U

struct run {
    struct message message;
    bool in_grace;
    uint64_t due_ns;
    pid_t pid; /* 0 until it starts */
    struct run *prev, *next;
};

static void remove_run(struct hook *hook, struct run *run) {
    hook->count--;
    hook->running -= run->pid != 0;
    DL_DELETE(hook->runs, run);
    message_release(&run->message);
    free(run);
}

void hook_release(struct hook *hook) {
    while (hook->runs)
        remove_run(hook, hook->runs);
}

/* What is to run */

static struct run *find_in_grace(const struct hook *hook, const char *id) {
    struct run *run;

    DL_FOREACH(hook->runs, run)
        if (run->in_grace && streq(run->message.id, id))
            break;
    return run;
}

static int append(struct hook *hook, const struct message *message, uint64_t now_ns) {
    if (hook->count >= RUNS_MAX) {
        notice("%u messages wait for the command of --exec, so it does not get this one", RUNS_MAX);
        return 0;
    }

    struct run *run = malloc(sizeof(*run));
    if (!run)
        return -ENOMEM;
    *run = (struct run){.in_grace = message->event == WATCH_OPEN,
                        .due_ns = saturating_add(now_ns, hook->grace_ns)};
    DL_APPEND(hook->runs, run);
    hook->count++;
    return message_copy(&run->message, message);
}

/* The command has not heard of the finding yet, so it gets the latest as its opening. */
static int revise(struct run *opening, const struct message *message) {
    uint64_t opened_ns = opening->message.time_ns;
    int r = message_copy(&opening->message, message);

    opening->message.event = WATCH_OPEN;
    opening->message.time_ns = opened_ns;
    opening->in_grace = message->event != WATCH_CLOSE;
    return r;
}

int hook_add(struct hook *hook, const struct message *message, uint64_t now_ns) {
    struct run *opening = find_in_grace(hook, message->id);
    bool closes = message->event == WATCH_CLOSE;

    if (!hook->command)
        return 0;
    if (opening && closes && message->outcome != OUTCOME_ENDED && hook->grace_ns > 0) {
        remove_run(hook, opening);
        return 0;
    }

    int r = opening ? revise(opening, message) : 0;
    return r == 0 && (!opening || closes) ? append(hook, message, now_ns) : r;
}

/* Running */

/* A file, unlike a pipe, cannot hold us up when the command does not read it. */
static int make_input(const struct message *message) {
    CLEANUP(buffer_release) struct buffer line = {0};
    CLEANUP(closep) int fd = memfd_create("finding", MFD_CLOEXEC);

    if (fd < 0)
        return -errno;
    message_put_json(message, &line);

    int r = line.failed ? -ENOMEM : write_all(fd, buffer_text(&line));
    if (r < 0)
        return r;
    return lseek(fd, 0, SEEK_SET) < 0 ? -errno : TAKE_FD(fd);
}

static int spawn(const char *command, int input, pid_t *ret) {
    char *arguments[] = {(char[]){"sh"}, (char[]){"-c"}, (char *)command, NULL};
    posix_spawn_file_actions_t actions;

    posix_spawn_file_actions_init(&actions);

    int r = -posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    if (r == 0)
        r = -posix_spawn(ret, "/bin/sh", &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return r;
}

static void start(struct hook *hook, struct run *run) {
    CLEANUP(closep) int input = make_input(&run->message);
    int r = input < 0 ? input : spawn(hook->command, input, &run->pid);

    if (r == 0) {
        hook->running++;
        return;
    }
    notice("cannot run the command of --exec: %s", strerror(-r));
    remove_run(hook, run);
}

static void reap(struct hook *hook, struct run *run) {
    int status = 0;

    if (waitpid(run->pid, &status, WNOHANG) == 0)
        return;
    if (WIFSIGNALED(status))
        notice("the command of --exec died of signal %d", WTERMSIG(status));
    else if (WEXITSTATUS(status) != 0)
        notice("the command of --exec failed with status %d", WEXITSTATUS(status));
    remove_run(hook, run);
}

static bool is_its_turn(const struct hook *hook, const struct run *run) {
    for (const struct run *earlier = hook->runs; earlier && earlier != run; earlier = earlier->next)
        if (streq(earlier->message.id, run->message.id))
            return false;
    return true;
}

void hook_advance(struct hook *hook, uint64_t now_ns, bool (*is_sure)(void *context, const char *id),
                  void *context) {
    struct run *run, *next;

    DL_FOREACH_SAFE(hook->runs, run, next) {
        if (run->in_grace && now_ns >= run->due_ns && is_sure(context, run->message.id))
            run->in_grace = false;
        if (run->pid != 0)
            reap(hook, run);
        else if (!run->in_grace && hook->running < RUNNING_MAX && is_its_turn(hook, run))
            start(hook, run);
    }
}
