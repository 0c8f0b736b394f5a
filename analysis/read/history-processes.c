/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/read/history-processes.h"

#include "history/notes.h"
#include "history/rows.h"

#include <stdio.h>

struct known_process {
    uint64_t key;
    uint64_t ended_ns;
    struct interval startup; /* which a daemon that came later has not seen */
    uint64_t day_ns;         /* the last on which it was named */
    UT_hash_handle hh;
    size_t size;
    char line[];
};

void known_processes_release(struct known_processes *known) {
    HASH_RELEASE(known->table, free);
}

void known_processes_begin_day(struct known_processes *known, uint64_t day_ns) {
    struct known_process *each, *next;

    HASH_ITER(hh, known->table, each, next)
        if (each->day_ns != known->day_ns ||
            (each->ended_ns != 0 && each->ended_ns < saturating_sub(day_ns, NS_PER_HOUR))) {
            HASH_DEL(known->table, each);
            free(each);
        }
    known->day_ns = day_ns;
}

static int remember(struct known_processes *known, uint64_t key, const struct origin *origin,
                    struct text line) {
    struct known_process *fresh = malloc(sizeof(*fresh) + line.size), *old;

    if (!fresh)
        return -ENOMEM;
    *fresh = (struct known_process){.key = key,
                                    .ended_ns = origin->ended_ns,
                                    .startup = {origin->began_ns, origin->ready_ns},
                                    .day_ns = known->day_ns,
                                    .size = line.size};
    memcpy(fresh->line, line.data, line.size);
    HASH_REPLACE(hh, known->table, key, sizeof(key), fresh, old);
    free(old);
    if (!HASH_ADDED(fresh))
        free(TAKE_PTR(fresh));
    return fresh ? 0 : -ENOMEM;
}

static void recall_startup(const struct known_process *process, struct origin *origin) {
    if (process && process->startup.stop_ns != 0) {
        origin->began_ns = process->startup.start_ns;
        origin->ready_ns = process->startup.stop_ns;
    }
}

static int take_process(void *context, struct text line) {
    struct known_processes *known = context;
    struct known_process *process;
    struct origin origin;
    int r = note_read_process(line, &origin);

    if (r < 0)
        return r;

    uint64_t key = process_key(&origin);
    HASH_FIND(hh, known->table, &key, sizeof(key), process);
    /* An older copy of the file may come later. */
    if (process && origin.ended_ns < process->ended_ns)
        return 0;
    recall_startup(process, &origin);
    source_recall_origin(known->reading->source, &origin);
    return remember(known, key, &origin, line);
}

int known_processes_read(struct known_processes *known, const struct host_file *file) {
    return reading_lines(known->reading, &file->file, take_process, known);
}

void known_processes_find(struct known_processes *known, uint64_t key, const char *host, struct origin *ret) {
    struct known_process *process;

    HASH_FIND(hh, known->table, &key, sizeof(key), process);
    if (process && note_read_process((struct text){process->line, process->size}, ret) == 0) {
        process->day_ns = known->day_ns;
        recall_startup(process, ret);
        return;
    }
    *ret = ORIGIN_UNKNOWN;
    ret->producer = key;
    SET_STRING(ret->host, host);
}
