/* SPDX-License-Identifier: Apache-2.0 */
#include "client/relay/bypass.h"

#include "client/relay/loader.h"
#include "client/relay/relay.h"
#include "client/relay/session.h"
#include "client/relay/symbols.h"

#include <dlfcn.h>

struct search {
    const void *relay_hook;
    const void *bound_to; /* of the library that was found */
    char library[128];
};

/* A forked child is not checked: it may have inherited the loader's lock from another thread. */
static pid_t loaded_in;

/* A wheel may bundle libnrt under a name such as libnrt-1a2b3c.so.1. */
static bool is_libnrt(const char *path) {
    struct text name = text_of(basename(path));

    return text_starts_with(name, TEXT("libnrt.so")) ||
           (text_starts_with(name, TEXT("libnrt-")) && !strstr(name.data, "-trace"));
}

static bool needs_libnrt(const struct dl_phdr_info *object) {
    const char *strings = symbols_table(object, DT_STRTAB);

    for (const Elf64_Dyn *entry = NULL; strings && (entry = symbols_entry(object, DT_NEEDED, entry));)
        if (is_libnrt(strings + entry->d_un.d_val))
            return true;
    return false;
}

/* What one table of relocations has bound the object's nrt_init to, or NULL if it does not name it. */
static const void *find_binding(const struct dl_phdr_info *object, Elf64_Sxword tag, Elf64_Sxword size_tag) {
    const Elf64_Rela *relocations = symbols_table(object, tag);
    const Elf64_Dyn *size = symbols_entry(object, size_tag, NULL);
    const Elf64_Sym *symbols = symbols_table(object, DT_SYMTAB);
    const char *strings = symbols_table(object, DT_STRTAB);

    for (size_t i = 0; relocations && size && symbols && i < size->d_un.d_val / sizeof(*relocations); i++) {
        size_t symbol = ELF64_R_SYM(relocations[i].r_info);

        if (symbol && streq(strings + symbols[symbol].st_name, "nrt_init"))
            return *(const void *const *)(object->dlpi_addr + relocations[i].r_offset);
    }
    return NULL;
}

static int look_at(struct dl_phdr_info *object, size_t size, void *context) {
    struct search *search = context;

    (void)size;
    if (!needs_libnrt(object))
        return 0;
    search->bound_to = find_binding(object, DT_RELA, DT_RELASZ);
    if (!search->bound_to)
        search->bound_to = find_binding(object, DT_JMPREL, DT_PLTRELSZ);
    SET_STRING(search->library, basename(object->dlpi_name));
    return search->bound_to && search->bound_to != search->relay_hook;
}

static int count_loads(struct dl_phdr_info *object, size_t size, void *count) {
    (void)size;
    *(unsigned long long *)count = object->dlpi_adds;
    return 1;
}

static void report_if_bypassed(void) {
    static _Atomic bool reported;
    struct search search = {.relay_hook = loader_symbol(RTLD_DEFAULT, "nrt_init")};
    struct error reason;
    Dl_info target;

    /* A binding that is lazy, and has yet to be made, points into the library itself. */
    if (reported || relay_was_reached() || !dl_iterate_phdr(look_at, &search) ||
        !dladdr(search.bound_to, &target) || !is_libnrt(target.dli_fname) || atomic_exchange(&reported, true))
        return;
    error_set(
        &reason, 0,
        "%s calls libnrt past the relay, as a library loaded with RTLD_DEEPBIND does; load it without that flag",
        search.library[0] ? PRINTABLE(text_of(search.library)) : "the program");
    session_leave_note(&reason);
}

void bypass_check(void) {
    static _Atomic unsigned long long loads_seen;
    unsigned long long loads = 0;

    if (relay_was_reached() || loaded_in != getpid())
        return;
    dl_iterate_phdr(count_loads, &loads);
    if (atomic_exchange(&loads_seen, loads) != loads)
        report_if_bypassed();
}

__attribute__((constructor)) static void note_process(void) {
    loaded_in = getpid();
}

__attribute__((destructor)) static void check_at_exit(void) {
    if (loaded_in == getpid())
        report_if_bypassed();
}
