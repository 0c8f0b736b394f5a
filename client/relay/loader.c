/* SPDX-License-Identifier: Apache-2.0 */
#include "client/relay/loader.h"

#include "client/relay/stub.h"
#include "common/base/buffer.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

extern void *__dso_handle;
void __cxa_finalize(void *library);

void nrtt_stub_finish(void) {
    __cxa_finalize(__dso_handle);
}

dlsym_function loader_dlsym(void) {
    static _Atomic dlsym_function next;

    if (!next)
        next = (dlsym_function)loader_symbol(RTLD_NEXT, "dlsym");
    return next;
}

void *loader_symbol(void *handle, const char *name) {
    return nrtt_stub_symbol(handle, name);
}

/* In the hooks, the stub or a copy of it. */
static bool is_ours(const void *address) {
    Dl_info theirs;
    void *handle = dladdr(address, &theirs) ? dlopen(theirs.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    bool ours =
        handle && (loader_symbol(handle, "nrtt_stub_symbol") || loader_symbol(handle, "nrtt_stub_finish"));

    if (handle)
        dlclose(handle);
    return ours;
}

/* The loader's locks are taken in the wrong order by a dlopen() from here, so it has to wait. */
static int collect_path(struct dl_phdr_info *object, size_t size, void *paths) {
    (void)size;
    buffer_append(paths, (struct text){object->dlpi_name, strlen(object->dlpi_name) + 1});
    return ((struct buffer *)paths)->failed;
}

void *loader_open_provider(const char *name) {
    CLEANUP(buffer_release) struct buffer paths = {0};

    dl_iterate_phdr(collect_path, &paths);
    for (size_t at = 0; at < paths.size; at += strlen(paths.data + at) + 1) {
        void *handle = dlopen(paths.data + at, RTLD_LAZY | RTLD_NOLOAD);
        void *symbol = handle ? loader_symbol(handle, name) : NULL;

        if (symbol && !is_ours(symbol))
            return handle;
        if (handle)
            dlclose(handle);
    }
    dlerror();
    return NULL;
}

/* Gives the protection of the segment that holds the address, which ends the walk, or 0. */
static int protection_at(struct dl_phdr_info *object, size_t size, void *address) {
    (void)size;
    for (const Elf64_Phdr *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum;
         segment++)
        if (segment->p_type == PT_LOAD &&
            (uintptr_t)address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                   (segment->p_flags & PF_X ? PROT_EXEC : 0);
    return 0;
}

void loader_redirect(const void *function, const char *name, const void *replacement) {
    Elf64_Sym *symbol = NULL;
    Dl_info info;

    if (!dladdr1(function, &info, (void **)&symbol, RTLD_DL_SYMENT) || !symbol ||
        !streq(info.dli_sname, name))
        return;

    size_t page_size = (size_t)getpagesize();
    void *page = (void *)((uintptr_t)&symbol->st_value & ~(page_size - 1));
    int protection = dl_iterate_phdr(protection_at, &symbol->st_value);
    if (protection == 0 || mprotect(page, page_size, protection | PROT_WRITE) < 0)
        return;
    /* The loader adds the library's base to the value, so the difference may wrap. */
    __atomic_fetch_add(&symbol->st_value, (uintptr_t)replacement - (uintptr_t)function, __ATOMIC_RELEASE);
    if (!(protection & PROT_WRITE))
        mprotect(page, page_size, protection);
}
