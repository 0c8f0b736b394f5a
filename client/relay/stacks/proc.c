/* SPDX-License-Identifier: Apache-2.0 */
#include "client/relay/stacks/proc.h"

#include "common/base/macro.h"
#include "common/base/parse.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

int proc_open_folder(int folder, const char *prefix, uint32_t id) {
    char name[32];

    snprintf(name, sizeof(name), "%s%u", prefix, id);

    int fd = openat(folder, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

static struct text terminated(char *out, ssize_t size) {
    out[MAX(size, 0)] = '\0';
    return (struct text){out, (size_t)MAX(size, 0)};
}

struct text proc_reread(int fd, char *out, size_t capacity) {
    return terminated(out, fd < 0 ? 0 : pread(fd, out, capacity - 1, 0));
}

struct text proc_read(int folder, const char *name, char *out, size_t capacity) {
    CLEANUP(closep) int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);

    return proc_reread(fd, out, capacity);
}

struct text proc_read_link(int folder, const char *name, char *out, size_t capacity) {
    return terminated(out, readlinkat(folder, name, out, capacity - 1));
}

static bool is_blank(char character) {
    return character == ' ' || character == '\n';
}

static struct text take_word(struct text *text) {
    struct text word = {0};

    while (text->size > 0 && is_blank(text->data[0]))
        *text = text_skip(*text, 1);
    for (word.data = text->data; word.size < text->size && !is_blank(word.data[word.size]);)
        word.size++;
    *text = text_skip(*text, word.size);
    return word;
}

struct text proc_word(struct text text, size_t index) {
    while (index-- > 0)
        take_word(&text);
    return take_word(&text);
}

uint64_t proc_number(struct text word) {
    uint64_t number = 0;

    parse_u64(word, &number);
    return number;
}

uint64_t proc_hex(struct text word) {
    static const char digits[16] = "0123456789abcdef";
    uint64_t number = 0;
    const char *digit;

    for (size_t i = text_starts_with(word, TEXT("0x")) ? 2 : 0;
         i < word.size && (digit = memchr(digits, word.data[i], sizeof(digits))); i++)
        number = number << 4 | (uint64_t)(digit - digits);
    return number;
}

size_t proc_threads(int folder, uint32_t *ret, size_t capacity) {
    CLEANUP(closep) int fd = openat(folder, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    _Alignas(struct dirent64) char entries[4096];
    size_t count = 0;

    for (ssize_t size; count < capacity && (size = getdents64(fd, entries, sizeof(entries))) > 0;)
        for (ssize_t at = 0; at < size && count < capacity;) {
            const struct dirent64 *entry = (const struct dirent64 *)(void *)(entries + at);

            ret[count] = (uint32_t)proc_number(text_of(entry->d_name));
            count += ret[count] != 0;
            at += entry->d_reclen;
        }
    return count;
}

/* A space follows each id, so one without it was cut. */
size_t proc_children(int folder, uint32_t *ret, size_t capacity) {
    struct text list = proc_read(folder, "children", (char[1024]){0}, 1024);
    size_t count = 0;

    for (struct text word; count < capacity && (word = take_word(&list)).size > 0 && list.size > 0;)
        ret[count++] = (uint32_t)proc_number(word);
    return count;
}

/* Other files are not touched: one may be a device, or lie on a mount that is dead. */
static bool may_be_python(struct text mapping, struct text program) {
    const char *slash = memrchr(mapping.data, '/', mapping.size);

    if (!slash || proc_hex(proc_word(mapping, 2)) != 0)
        return false;

    struct text name = text_between(slash + 1, mapping.data + mapping.size);
    return (program.size > 0 && text_ends_with(mapping, program)) ||
           text_starts_with(name, TEXT("libpython")) || text_starts_with(name, TEXT("python3"));
}

size_t proc_python_candidates(int folder, uint64_t *ret, size_t capacity) {
    struct text program = proc_read_link(folder, "exe", (char[PATH_MAX]){0}, PATH_MAX);
    CLEANUP(closep) int fd = openat(folder, "maps", O_RDONLY | O_CLOEXEC);
    char lines[2 * PATH_MAX];
    size_t count = 0, kept = 0;

    for (ssize_t size; count < capacity && (size = read(fd, lines + kept, sizeof(lines) - kept)) > 0;) {
        const char *line = lines, *end = lines + kept + size;

        for (const char *stop; (stop = memchr(line, '\n', (size_t)(end - line))); line = stop + 1)
            if (count < capacity && may_be_python(text_between(line, stop), program))
                ret[count++] = proc_hex(text_between(line, stop));
        kept = (size_t)(end - line);
        memmove(lines, line, kept);
    }
    return count;
}
