/* SPDX-License-Identifier: Apache-2.0 */
/* A workload that knows only libnrt. It obeys one command a line and answers each with a number. It is
 * built as a program, and as an extension for Python to load with RTLD_LOCAL. */
#include "tests/libnrt/libnrt.h"
#include "tests/libnrt/timed.h"

#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREADS 3

__attribute__((visibility("default"))) long job_obey(const char *line);

static long start(const char *disabled_type) {
    struct config *config;

    nrt_sys_trace_config_allocate(&config);
    nrt_sys_trace_config_set_capture_enabled_for_event_type(config, disabled_type, false);
    int status = nrt_sys_trace_start(config);
    nrt_sys_trace_config_free(config);
    return status;
}

/* The number of events, or minus the status. */
static long fetch(void) {
    char *buffer = NULL;
    size_t size;
    long count = -nrt_sys_trace_fetch_events(&buffer, &size, NULL);

    for (const char *at = buffer; at && (at = strstr(at, "\"event_type\"")); at++)
        count++;
    nrt_sys_trace_buffer_free(buffer);
    return count;
}

static long serve(const char *path) {
    FILE *file = fopen(path, "r");
    char *document = NULL;
    long size = getdelim(&document, &(size_t){0}, '\0', file);

    fclose(file);
    standin_serve(document);
    return size;
}

/* The child answers 0 and takes the commands up to "exit", which the parent answers with its status. */
static long fork_and_wait(void) {
    int status = 0;
    pid_t child = fork();

    if (child != 0)
        waitpid(child, &status, 0);
    return status;
}

/* Profiles again and again, in a race with the other threads, and adds up the events it causes. */
static void *profile(void *total) {
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

    for (int round = 0; round < 100; round++) {
        fetch();
        pthread_mutex_lock(&turn);
        *(long *)total += standin_execute(0, 1);
        if (start("") != 0)
            abort();
        *(long *)total += standin_execute(0, 2);
        fetch();
        *(long *)total += standin_execute(0, 3);
        if (nrt_sys_trace_stop() != 0)
            abort();
        pthread_mutex_unlock(&turn);
    }
    return NULL;
}

static long race(void) {
    pthread_t threads[THREADS];
    long total = 0;

    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, profile, &total);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return total;
}

/* Executions that each wait so long in a collective. */
static long step(long count, long milliseconds) {
    while (count-- > 0) {
        standin_execution_begin();
        standin_wait_begin(false);
        poll(NULL, 0, (int)milliseconds);
        standin_wait_end();
        standin_execution_end();
    }
    return 0;
}

long job_obey(const char *line) {
    char command[32] = "", word[4096] = "", core[16] = "";

    sscanf(line, "%31s %4095s %15s", command, word, core);
#define ON(name, result)            \
    if (strcmp(command, name) == 0) \
    return result
    ON("init", nrt_init(1, "framework", "fal"));
    ON("close", (nrt_close(), 0));
    ON("execute", standin_execute((uint32_t)atoi(core), atol(word)));
    ON("start", start(word));
    ON("fetch", fetch());
    ON("stop", nrt_sys_trace_stop());
    ON("inspect_begin", nrt_inspect_begin());
    ON("inspect_begin_with_options", nrt_inspect_begin_with_options(NULL));
    ON("inspect_stop", nrt_inspect_stop());
    ON("timed", (standin_execution_begin(), standin_execution_end()));
    ON("step", step(atol(word), atol(core)));
    ON("fail", (standin_fail(atoi(word)), nrt_execute(NULL, NULL, NULL)));
    ON("allocate", nrt_tensor_allocate(0, 0, (size_t)atol(word), "", &(void *){0}));
    ON("inspected", standin_inspected());
    ON("capturing", standin_capturing());
    ON("interrupt", standin_interrupt(atoi(word)));
    ON("serve", serve(word));
    ON("fork", fork_and_wait());
    ON("race", race());
    ON("pid", getpid());
    ON("finds_next", dlsym(RTLD_NEXT, "nrt_sys_trace_buffer_free") == (void *)nrt_sys_trace_buffer_free);
    ON("exit", (exit(0), 0));
    abort();
}

int main(void) {
    for (char line[4200]; fgets(line, sizeof(line), stdin);) {
        printf("%ld\n", job_obey(line));
        fflush(stdout);
    }
    return 0;
}
