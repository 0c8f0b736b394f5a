/* SPDX-License-Identifier: Apache-2.0 */
/* A workload that the system tests steer: a command on each line of stdin, a number in answer. */
#include <errno.h>
#include <inttypes.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <nrt-trace/producer.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static struct nrtt_producer *producer;

static char *read_payload(size_t size) {
    char *payload = calloc(1, size + 1);

    if (!payload || fread(payload, 1, size, stdin) != size)
        abort();
    return payload;
}

/* Each event's tensor_id is its number in this process, and its size is that number's complement. */
static int64_t emit(int64_t count, uint32_t core) {
    static uint64_t emitted;
    uint64_t id = 0;

    for (int64_t i = 0; i < count; i++) {
        struct nrtt_event event = {.event_type = NRTT_NRT_TENSOR_READ, .nc_idx = core};

        event.data.nrt_tensor_read.tensor_id = ++emitted;
        event.data.nrt_tensor_read.size = ~emitted;
        id = nrtt_emit(producer, &event);
    }
    return (int64_t)id;
}

static int64_t with_payload(const char *command, size_t size) {
    char *payload = read_payload(size);
    int64_t result = strcmp(command, "intern") == 0
                         ? (int64_t)nrtt_intern(producer, payload)
                         : nrtt_write(producer, (const void *)payload, size / sizeof(struct nrtt_event));

    free(payload);
    return result;
}

/* Emits under a filter that allows no system call but the one that ends the child. */
static int emit_confined(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 2, 0),
        /* Where the host's clock has no fast path, libc has to ask the kernel for the time. */
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clock_gettime, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };

    if (nrtt_attach(producer) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
              &(struct sock_fprog){sizeof(rules) / sizeof(*rules), rules}) < 0)
        return 1;
    emit(3000, 0);
    nrtt_cost(producer, NRTT_COST_STEP, 1, 1, 1);
    return (int)syscall(SYS_exit_group, 0);
}

/* The child answers 0 and takes the commands up to "exit", which the parent answers with its status. */
static int64_t fork_and_wait(bool confined) {
    int status = 0;
    pid_t child = fork();

    if (child == 0 && confined)
        _exit(emit_confined());
    if (child != 0)
        waitpid(child, &status, 0);
    return status;
}

static int64_t obey(const char *command, const int64_t *n) {
    if (strcmp(command, "open") == 0)
        return nrtt_open(&producer, &(struct nrtt_options){sizeof(struct nrtt_options), (uint32_t)n[0],
                                                           (uint32_t)n[1], (uint64_t)n[2]});
    if (strcmp(command, "emit") == 0)
        return emit(n[0], (uint32_t)n[1]);
    if (strcmp(command, "write") == 0 || strcmp(command, "intern") == 0)
        return with_payload(command, (size_t)n[0]);
    if (strcmp(command, "gid") == 0)
        return nrtt_set_worker_gid(producer, (uint32_t)n[0], (int32_t)n[1]);
    if (strcmp(command, "enabled") == 0)
        return nrtt_enabled(producer);
    if (strcmp(command, "attach") == 0)
        return nrtt_attach(producer);
    if (strcmp(command, "fork") == 0)
        return fork_and_wait(n[0]);
    if (strcmp(command, "exit") == 0)
        _exit(0);
    if (strcmp(command, "exec") == 0)
        return execlp("sh", "sh", "-c", "ls /proc/$$/fd | wc -l; read -r line", NULL);
    if (strcmp(command, "cost") == 0)
        nrtt_cost(producer, (enum nrtt_cost_type)n[0], (uint64_t)n[1], (uint64_t)n[2], (uint64_t)n[3]);
    else if (strcmp(command, "close") == 0) {
        nrtt_close(producer);
        producer = NULL;
    } else
        return -ENOSYS;
    return 0;
}

int main(void) {
    for (char line[256]; fgets(line, sizeof(line), stdin);) {
        const char *command = strtok(line, " \n");
        int64_t numbers[4] = {0};
        size_t count = 0;

        for (const char *word; count < 4 && (word = strtok(NULL, " \n"));)
            numbers[count++] = strtoll(word, NULL, 10);
        printf("%" PRId64 "\n", obey(command, numbers));
        fflush(stdout);
    }
    nrtt_close(producer);
    return 0;
}
