/* SPDX-License-Identifier: Apache-2.0 */
/* nrt-tracectl: finds the verb, runs it, and turns its result into a message and an exit status. */
#include "client/ctl/verb.h"

#include <locale.h>
#include <stdio.h>

#define EXIT_USAGE 2

REGISTRY(verbs, const struct verb);

/* The order of --help. A verb that is not listed comes last. */
static const struct task {
    const char *heading;
    const char *verbs[8];
} tasks[] = {
    {"Every day", {"run", "diagnose", "top", "history", "doctor"}},
    {"See where the time goes", {"summary", "executions", "compare", "tree", "export"}},
    {"Watch a host", {"watch", "stalls", "metrics", "status"}},
    {"Save and read events", {"snapshot", "fetch", "follow", "cursors"}},
    {"Try it without hardware", {"simulate", "import"}},
    {"Profile WebAssembly", {"wasm-profile", "wasm-instrument"}},
};

static const struct verb *find_verb(const char *name) {
    for (const struct verb *const *verb = verbs_begin; verb < verbs_end; verb++)
        if (streq((*verb)->name, name))
            return *verb;
    return NULL;
}

static bool has_task(const struct verb *verb) {
    for (const struct task *task = tasks; task < tasks + ELEMENTSOF(tasks); task++)
        for (const char *const *name = task->verbs; *name; name++)
            if (streq(*name, verb->name))
                return true;
    return false;
}

/* Prints the heading before its first verb. */
static void print_verb(FILE *stream, const char **heading, const struct verb *verb) {
    if (!verb)
        return;
    if (*heading)
        fprintf(stream, "\n%s:\n", TAKE(*heading, NULL));
    fprintf(stream, "  %-17s%s\n", verb->name, verb->summary);
}

static void print_verbs(FILE *stream) {
    const char *heading;

    for (const struct task *task = tasks; task < tasks + ELEMENTSOF(tasks); task++) {
        heading = task->heading;
        for (const char *const *name = task->verbs; *name; name++)
            print_verb(stream, &heading, find_verb(*name));
    }
    heading = "Other";
    for (const struct verb *const *verb = verbs_begin; verb < verbs_end; verb++)
        if (!has_task(*verb))
            print_verb(stream, &heading, *verb);
}

static void print_help(FILE *stream) {
    fputs("Usage: nrt-tracectl COMMAND [OPTION]...\n"
          "Finds why a Neuron job hung, crashed or ran slowly, from what nrt-traced recorded.\n",
          stream);
    print_verbs(stream);
    fputs("\nExamples:\n"
          "  nrt-tracectl run -- python train.py   trace a job without changing it\n"
          "  nrt-tracectl diagnose                 name the rank that is to blame\n"
          "  nrt-tracectl summary                  see where its time goes\n\n"
          "'nrt-tracectl COMMAND --help' describes a command, and --version names this release.\n"
          "NRT_TRACE_DIR is the daemon's folder, /run/nrt-trace by default.\n",
          stream);
}

static int run_verb(const struct verb *verb, int argc, char **argv, struct error *error) {
    int r = verb_parse(verb, argc, argv, error);

    if (r >= 0)
        r = verb->run(argv + r, error);
    if (r == -EUSAGE)
        snprintf(strchr(error->message, '\0'), sizeof(error->message) - strlen(error->message),
                 "; see 'nrt-tracectl %s --help'", verb->name);
    return r;
}

static int run(int argc, char **argv, struct error *error) {
    static char help_flag[] = "--help";

    if (argc == 2 && streq(argv[0], "help"))
        argv[0] = TAKE(argv[1], help_flag);

    const struct verb *verb = find_verb(argv[0]);
    if (verb)
        return run_verb(verb, argc, argv, error);
    if (streq(argv[0], "--help") || streq(argv[0], "-h") || streq(argv[0], "help"))
        print_help(stdout);
    else if (streq(argv[0], "--version"))
        puts("nrt-tracectl " PACKAGE_VERSION);
    else
        return error_set(error, -EUSAGE, "unknown command '%s'; see 'nrt-tracectl --help'",
                         PRINTABLE(text_of(argv[0])));
    return 0;
}

int main(int argc, char **argv) {
    struct error error = {""};

    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    /* For the width of characters in tables. Numbers stay as C writes them. */
    setlocale(LC_CTYPE, "C.UTF-8");

    int r = run(argc - 1, argv + 1, &error);
    if (r >= 0 && (fflush(stdout) != 0 || ferror(stdout)))
        r = error_set(&error, errno ? -errno : -EIO, "cannot write the output: %s", strerror(errno));
    if (r < 0 && r != -EPIPE)
        notice("%s", error.message[0] ? error.message : strerror(-r));
    return r == -EUSAGE ? EXIT_USAGE : r < 0 ? EXIT_FAILURE : r;
}
