/* SPDX-License-Identifier: Apache-2.0 */
#include "history/layout.h"

#include "common/base/buffer.h"
#include "common/base/clock.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <stdio.h>

DEFINE_CLEANUP(DIR *, closedir)

static const struct {
    const char *name;
    const char *suffix;
    uint64_t period_ns;
} tables[TABLE_COUNT] = {
    [TABLE_PROCESSES] = {"processes", ".jsonl.zst", NS_PER_DAY},
    [TABLE_ROLLUPS] = {"rollups", ".csv.zst", NS_PER_HOUR},
    [TABLE_EXECUTIONS] = {"executions", ".csv.zst", NS_PER_MINUTE},
    [TABLE_INCIDENTS] = {"incidents", ".jsonl.zst", NS_PER_DAY},
    [TABLE_SNAPSHOTS] = {"snapshots", ".jsonl.zst", NS_PER_HOUR},
    [TABLE_USAGE] = {"usage", ".jsonl.zst", NS_PER_HOUR},
};

const char *layout_path(char *out, const char *host, struct owner owner, enum history_table table,
                        uint64_t time_ns) {
    time_t seconds = (time_t)((time_ns - time_ns % tables[table].period_ns) / NS_PER_SEC);
    char *end = stpcpy(out, HOST_PREFIX);
    struct tm utc;

    /* An import may name any host. The escapes are Hive's. */
    for (const char *at = host[0] ? host : "unknown"; *at && end < out + NAME_MAX - 3; at++)
        end += sprintf(end, isalnum((unsigned char)*at) || strchr("._-", *at) ? "%c" : "%%%02X",
                       (unsigned char)*at);
    gmtime_r(&seconds, &utc);
    end += strftime(end, 32, "/" DATE_PREFIX "%F/", &utc);
    sprintf(end, "%s-v%u-%02d%02d%s%s", tables[table].name, HISTORY_VERSION, utc.tm_hour, utc.tm_min,
            OWNER_TAG(owner), tables[table].suffix);
    return out;
}

/* Returns where the name begins, if the folder is a host's or lies directly in one. */
static const char *find_host(const char *folder) {
    const char *end = strchr(folder, '\0');

    for (int level = 0; level < 2 && end; level++) {
        const char *slash = memrchr(folder, '/', (size_t)(end - folder)), *name = slash ? slash + 1 : folder;

        if (text_starts_with(text_of(name), TEXT(HOST_PREFIX)))
            return name + strlen(HOST_PREFIX);
        end = slash;
    }
    return NULL;
}

const char *layout_host(char *out, const char *folder) {
    CLEANUP(freep) char *real = find_host(folder) ? NULL : realpath(folder, NULL);
    const char *at = find_host(real ? real : folder);
    size_t size = 0;

    for (at = at ? at : "unknown"; *at && *at != '/' && size < NAME_MAX; size++)
        if (*at == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
            out[size] = (char)strtoul((char[]){at[1], at[2], '\0'}, NULL, 16);
            at += 3;
        } else
            out[size] = *at++;
    out[size] = '\0';
    return out;
}

static bool parse_date(const char *name, uint64_t *ret_ns) {
    struct tm utc = {0};
    const char *end = strptime(name, DATE_PREFIX "%Y-%m-%d", &utc);

    *ret_ns = (uint64_t)timegm(&utc) * NS_PER_SEC;
    return end && !*end;
}

static bool parse_name(const char *name, uint64_t day_ns, struct history_file *file) {
    for (enum history_table table = 0; table < TABLE_COUNT; table++) {
        size_t size = strlen(tables[table].name);
        struct tm utc = {0};
        char *end;

        if (strncmp(name, tables[table].name, size) != 0 || strncmp(name + size, "-v", 2) != 0)
            continue;
        file->table = table;
        file->version = (unsigned)strtoul(name + size + 2, &end, 10);
        end = strptime(end, "-%H%M", &utc);
        file->time.start_ns = day_ns + (uint64_t)(utc.tm_hour * 60 + utc.tm_min) * NS_PER_MINUTE;
        file->time.stop_ns = saturating_add(file->time.start_ns, tables[table].period_ns);
        return end && (streq(owner_parse(end, &file->owner), tables[table].suffix) ||
                       file->version != HISTORY_VERSION);
    }
    return false;
}

static int list_day(const char *folder, uint64_t day_ns, struct interval window,
                    struct history_files *files) {
    CLEANUP(closedirp) DIR *dir = opendir(folder);

    if (!dir)
        return errno == ENOENT || errno == ENOTDIR ? 0 : -errno;
    for (const struct dirent *entry; (entry = readdir(dir));) {
        struct history_file file;
        struct stat status;

        if (!parse_name(entry->d_name, day_ns, &file) || interval_overlap(file.time, window) == 0 ||
            fstatat(dirfd(dir), entry->d_name, &status, 0) < 0 || !S_ISREG(status.st_mode))
            continue;
        file.size = (uint64_t)status.st_size;
        file.space = MAX((uint64_t)status.st_blocks * 512, file.size);
        file.written_ns = (uint64_t)status.st_mtim.tv_sec * NS_PER_SEC + (uint64_t)status.st_mtim.tv_nsec;
        file.mode = status.st_mode;
        if (ARRAY_RESERVE(files->items, files->capacity, files->count + 1) < 0 ||
            asprintf(&file.path, "%s/%s", folder, entry->d_name) < 0)
            return -ENOMEM;
        files->items[files->count++] = file;
    }
    return 0;
}

static int list_days(const char *folder, struct interval window, struct history_files *files) {
    CLEANUP(closedirp) DIR *dir = opendir(folder);
    int r = dir ? 0 : -errno;

    for (const struct dirent *entry; dir && r == 0 && (entry = readdir(dir));) {
        CLEANUP(freep) char *path = NULL;
        uint64_t day_ns;

        if (parse_date(entry->d_name, &day_ns) &&
            interval_overlap((struct interval){day_ns, saturating_add(day_ns, NS_PER_DAY)}, window) > 0)
            r = asprintf(&path, "%s/%s", folder, entry->d_name) < 0 ? -ENOMEM
                                                                    : list_day(path, day_ns, window, files);
    }
    return r;
}

static int by_table_and_time(const void *left, const void *right) {
    const struct history_file *a = left, *b = right;

    if (a->table != b->table)
        return COMPARE(a->table, b->table);
    if (a->time.start_ns != b->time.start_ns)
        return COMPARE(a->time.start_ns, b->time.start_ns);
    if (owner_compare(a->owner, b->owner) != 0)
        return owner_compare(a->owner, b->owner);
    return (a->mode ^ b->mode) & S_IWUSR ? COMPARE(a->mode & S_IWUSR, b->mode & S_IWUSR)
                                         : COMPARE(b->size, a->size);
}

int layout_list(const char *folder, struct interval window, struct history_files *files) {
    uint64_t day_ns;
    int r = parse_date(basename(folder), &day_ns) ? list_day(folder, day_ns, window, files)
                                                  : list_days(folder, window, files);

    if (files->count > 1)
        qsort(files->items, files->count, sizeof(*files->items), by_table_and_time);
    return r;
}

void history_files_release(struct history_files *files) {
    while (files->count > 0)
        free(files->items[--files->count].path);
    free(TAKE_PTR(files->items));
    files->capacity = 0;
}

bool history_files_are_copies(const struct history_file *a, const struct history_file *b) {
    return a->table == b->table && a->time.start_ns == b->time.start_ns &&
           owner_compare(a->owner, b->owner) == 0;
}

bool layout_is_file(const char *path) {
    return text_ends_with(text_of(path), TEXT(".zst")) &&
           parse_name(basename(path), 0, &(struct history_file){0});
}

/* Other tools name their folders in the same way, so the name alone does not settle it. */
bool layout_is_folder(const char *path) {
    CLEANUP(history_files_release) struct history_files files = {0};
    CLEANUP(closedirp) DIR *dir = NULL;
    const char *name = basename(path);
    uint64_t day_ns;

    if (parse_date(name, &day_ns))
        return list_day(path, day_ns, (struct interval){0, UINT64_MAX}, &files) < 0 || files.count > 0;
    if (!text_starts_with(text_of(name), TEXT(HOST_PREFIX)) || !(dir = opendir(path)))
        return false;
    for (const struct dirent *entry; files.count == 0 && (entry = readdir(dir));) {
        CLEANUP(freep) char *day = NULL;

        if (parse_date(entry->d_name, &day_ns) && asprintf(&day, "%s/%s", path, entry->d_name) >= 0)
            list_day(day, day_ns, (struct interval){0, UINT64_MAX}, &files);
    }
    return files.count > 0;
}

int layout_each_host(const char *root, int (*visit)(void *context, const char *folder), void *context) {
    CLEANUP(closedirp) DIR *dir = opendir(root);
    int r = dir ? 0 : -errno;

    for (const struct dirent *entry; dir && r == 0 && (entry = readdir(dir));) {
        CLEANUP(freep) char *path = NULL;

        if (text_starts_with(text_of(entry->d_name), TEXT(HOST_PREFIX)) && entry->d_type != DT_REG)
            r = asprintf(&path, "%s/%s", root, entry->d_name) < 0 ? -ENOMEM : visit(context, path);
    }
    return r;
}
