/* SPDX-License-Identifier: Apache-2.0 */
/* nrt-tracectl: finds the verb, runs it, and turns its result into a message and an exit status. */
#include "client/ctl/verb.h"

#include <locale.h>
#include <stdio.h>

#define EXIT_USAGE 2

REGISTRY(verbs, const struct verb);

/* The verb that follows `previous` in the alphabet. */
static const struct verb *next_verb(const char *previous) {
    const struct verb *next = NULL;

    for (const struct verb *const *verb = verbs_begin; verb < verbs_end; verb++)
        if (strcmp((*verb)->name, previous) > 0 && (!next || strcmp((*verb)->name, next->name) < 0))
            next = *verb;
    return next;
}

static void print_help(FILE *stream) {
    fputs("Usage: nrt-tracectl COMMAND [OPTION]...\n"
          "Reads the Neuron traces that nrt-traced records.\n\nCommands:\n",
          stream);
    for (const struct verb *verb = next_verb(""); verb; verb = next_verb(verb->name))
        fprintf(stream, "  %-17s%s\n", verb->name, verb->summary);
    fputs("\nExamples:\n"
          "  nrt-tracectl run -- python train.py   trace a job without changing it\n"
          "  nrt-tracectl summary                  see where its time goes\n"
          "  nrt-tracectl fetch -o trace.json      save its events\n\n"
          "'nrt-tracectl COMMAND --help' describes a command, and --version names this release.\n"
          "NRT_TRACE_DIR is the daemon's folder, /run/nrt-trace by default.\n",
          stream);
}

static int run(int argc, char **argv, struct error *error) {
    static char help_flag[] = "--help";

    if (argc == 2 && streq(argv[0], "help"))
        argv[0] = TAKE(argv[1], help_flag);
    for (const struct verb *const *verb = verbs_begin; verb < verbs_end; verb++)
        if (streq((*verb)->name, argv[0])) {
            int first = verb_parse(*verb, argc, argv, error);

            if (first >= 0)
                first = (*verb)->run(argv + first, error);
            if (first == -EUSAGE)
                snprintf(strchr(error->message, '\0'), sizeof(error->message) - strlen(error->message),
                         "; see 'nrt-tracectl %s --help'", argv[0]);
            return first;
        }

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
