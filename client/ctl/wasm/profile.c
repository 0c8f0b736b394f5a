/* SPDX-License-Identifier: Apache-2.0 */
/* nrt-tracectl wasm-profile: instruments, runs and reports, through a temporary folder. */
#include "client/ctl/tree/show.h"
#include "client/ctl/tree/source-costs.h"
#include "client/ctl/wasm/instrument.h"
#include "common/base/io.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define RUNNER "nrt-wasm-run"
#define PROFILE_SUFFIX ".jsonl"
#define TABLE_PERCENT 0.5

/* As in the shell. */
#define EXIT_BY_SIGNAL 128

/* A command line. Its words are borrowed. */
struct words {
    const char **list;
    size_t count, capacity;
    bool failed;
};

static struct words runner_flags;

static void words_add(struct words *words, const char *word) {
    if (ARRAY_RESERVE(words->list, words->capacity, words->count + 1) < 0)
        words->failed = true;
    else
        words->list[words->count++] = word;
}

static void words_release(struct words *words) {
    free(words->list);
}

static const char *flag_for_runner(const char *value, void *name) {
    words_add(&runner_flags, name);
    words_add(&runner_flags, value);
    return NULL;
}

/* Files */

/* The caller sees a path that was cut short fail where it is used. */
static char *join(char out[PATH_MAX], const char *folder, const char *name) {
    if (snprintf(out, PATH_MAX, "%s/%s", folder, name) >= PATH_MAX)
        out[0] = '\0';
    return out;
}

#define JOIN(folder, name) join((char[PATH_MAX]){0}, folder, name)

static int make_folder(char **ret, struct error *error) {
    const char *chosen = getenv("TMPDIR"), *parent = chosen && chosen[0] ? chosen : "/tmp";
    char *folder = mkdtemp(JOIN(parent, "nrt-wasm-XXXXXX"));

    *ret = folder ? realpath(folder, NULL) : NULL;
    return *ret ? 0
                : error_set(error, -EIO, "cannot make a folder in %s: %s; set TMPDIR",
                            PRINTABLE(text_of(parent)), strerror(errno));
}

static void remove_folder(char **folder) {
    DIR *entries = *folder ? opendir(*folder) : NULL;

    for (const struct dirent *entry; entries && (entry = readdir(entries));)
        unlinkat(dirfd(entries), entry->d_name, 0);
    if (entries) {
        closedir(entries);
        rmdir(*folder);
    }
    free(*folder);
}

static int write_file(const char *path, struct text contents, struct error *error) {
    CLEANUP(closep) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int r = fd < 0 ? -errno : write_all(fd, contents);

    return r < 0 ? error_set(error, r, "cannot write %s: %s", PRINTABLE(text_of(path)), strerror(-r)) : 0;
}

/* The runner is a link, beside this program, into the folder of the scripts. */
static int find_script(const char *name, char out[PATH_MAX], struct error *error) {
    CLEANUP(freep) char *program = realpath("/proc/self/exe", NULL), *runner = NULL;

    if (program) {
        *strrchr(program, '/') = '\0';
        runner = realpath(JOIN(program, RUNNER), NULL);
    }
    if (!runner)
        return error_set(error, -ENOENT, RUNNER " is not beside this program; install nrt-trace again");
    *strrchr(runner, '/') = '\0';
    join(out, runner, name);
    return 0;
}

/* Running */

static void carry_on(int signal) {
    (void)signal;
}

/* Returns the exit status. A process that the program started writes its profile only when it ends, which
 * may be later. Ctrl-C reaches the program too, and ends the wait for those. */
static int wait_for_all(pid_t program) {
    const struct sigaction interrupt = {.sa_handler = carry_on};
    struct sigaction before;
    int result = -1, status;

    sigaction(SIGINT, &interrupt, &before);
    for (pid_t ended; (ended = wait(&status)) > 0 || (errno == EINTR && result < 0);)
        if (ended == program)
            result = WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_BY_SIGNAL + WTERMSIG(status);
    sigaction(SIGINT, &before, NULL);
    return MAX(result, 0);
}

static bool goes_to_stdout(const struct output *output) {
    struct stat ours, standard;

    return fstat(output->fd, &ours) == 0 && fstat(STDOUT_FILENO, &standard) == 0 &&
           ours.st_dev == standard.st_dev && ours.st_ino == standard.st_ino;
}

static int run_node(struct words *command, char **arguments, const struct output *output,
                    struct error *error) {
    posix_spawn_file_actions_t actions;
    pid_t pid;

    do
        words_add(command, *arguments);
    while (*arguments++);
    if (command->failed || runner_flags.failed || posix_spawn_file_actions_init(&actions) != 0)
        return error_set(error, -ENOMEM, "out of memory");
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    int r =
        goes_to_stdout(output) ? posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO) : 0;
    if (r == 0)
        r = posix_spawnp(&pid, "node", &actions, NULL, (char *const *)command->list, environ);
    posix_spawn_file_actions_destroy(&actions);
    return r != 0 ? error_set(error, -r, "cannot run node: %s; this needs Node 18 or later", strerror(r))
                  : wait_for_all(pid);
}

/* A module by itself */

static int run_module(char **operands, const char *folder, const struct output *output, struct error *error) {
    CLEANUP(buffer_release) struct buffer copy = {0};
    CLEANUP(words_release) struct words command = {0};
    const char *traced = JOIN(folder, basename(operands[0])), *profile = JOIN(folder, PROFILE_SUFFIX);
    char runner[PATH_MAX];
    int r = find_script("run.cjs", runner, error);

    if (r == 0)
        r = instrument_file(operands[0], &copy, error);
    if (r == 0)
        r = write_file(traced, buffer_text(&copy), error);
    if (r < 0)
        return r;

    const char *start[] = {"node", runner, "--fold", "-o", profile};
    for (size_t i = 0; i < ELEMENTSOF(start); i++)
        words_add(&command, start[i]);
    for (size_t i = 0; i < runner_flags.count; i++)
        words_add(&command, runner_flags.list[i]);
    words_add(&command, traced);
    return run_node(&command, operands + 1, output, error);
}

/* Each of the two readers returns how many profiles there were. */
static int read_module(struct tree *tree, const char *module, const char *folder, struct error *error) {
    const char *profile = JOIN(folder, PROFILE_SUFFIX);

    if (access(profile, F_OK) < 0)
        return 0;

    int r = read_cost_file(tree, &tree->all, profile, module, error);
    return r < 0 ? r : 1;
}

/* A program with its own JavaScript */

static bool has_suffix(const char *name, const char *suffix) {
    const char *dot = strrchr(name, '.');

    return dot && streq(dot, suffix);
}

static bool is_script(const char *path) {
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    char start[2];

    return has_suffix(path, ".js") || has_suffix(path, ".mjs") || has_suffix(path, ".cjs") ||
           (pread(fd, start, sizeof(start), 0) == sizeof(start) && memcmp(start, "#!", sizeof(start)) == 0);
}

/* Through the environment, the preload also reaches the processes that the program starts. */
static int export_preload(const char *preload, const char *folder, struct error *error) {
    CLEANUP(buffer_release) struct buffer options = {0};

    buffer_append(&options, TEXT("--require \""));
    for (const char *at = preload; *at; at++)
        buffer_printf(&options, strchr("\"\\", *at) ? "\\%c" : "%c", *at);
    buffer_printf(&options, "\" %s%c", getenv("NODE_OPTIONS") ? getenv("NODE_OPTIONS") : "", '\0');
    if (options.failed || setenv("NODE_OPTIONS", options.data, 1) < 0 ||
        setenv("NRT_TRACE_WASM_DIR", folder, 1) < 0)
        return error_set(error, -ENOMEM, "out of memory");
    return instrument_flags_export(error);
}

static int run_script(char **operands, const char *folder, const struct output *output, struct error *error) {
    CLEANUP(words_release) struct words command = {0};
    char preload[PATH_MAX] = "";

    if (runner_flags.count > 0)
        return error_set(error, -EUSAGE, "%s is for a module; a script sets its own module up",
                         runner_flags.list[0]);

    int r = find_script("preload.cjs", preload, error);
    if (r == 0)
        r = export_preload(preload, folder, error);
    words_add(&command, "node");
    words_add(&command, "--");
    return r < 0 ? r : run_node(&command, operands, output, error);
}

/* The preload writes ID.wasm, and ID.PROCESS.jsonl for each process that ran it. */

static int is_profile(const struct dirent *entry) {
    return has_suffix(entry->d_name, PROFILE_SUFFIX);
}

static struct text module_id(const struct dirent *profile) {
    return (struct text){profile->d_name, strcspn(profile->d_name, ".")};
}

/* Among several modules each gets a frame, since their functions may have the same names. */
static int read_profile(struct tree *tree, const char *folder, const struct dirent *profile, bool several,
                        struct error *error) {
    char module[NAME_MAX + sizeof(".wasm")];
    struct node *top = &tree->all;

    snprintf(module, sizeof(module), "%.*s.wasm", TEXT_ARG(module_id(profile)));
    if (several)
        top = tree_child(tree, top, &(struct frame){.function = tree_label(tree, text_of(module))});
    return top ? read_cost_file(tree, top, JOIN(folder, profile->d_name), JOIN(folder, module), error)
               : tree_check(tree, error);
}

static int read_script(struct tree *tree, const char *folder, struct error *error) {
    CLEANUP(freep) struct dirent **profiles = NULL;
    int count = scandir(folder, &profiles, is_profile, alphasort), r = 0;
    bool several = count > 0 && !text_equal(module_id(profiles[0]), module_id(profiles[count - 1]));

    for (int i = 0; i < count; i++) {
        if (r == 0)
            r = read_profile(tree, folder, profiles[i], several, error);
        free(profiles[i]);
    }
    return r < 0 ? r : MAX(count, 0);
}

/* The verb */

static int report(const char *program, bool script, const char *folder, int status, struct output *output,
                  struct error *error) {
    CLEANUP(tree_release) struct tree tree = {0};
    int r = script ? read_script(&tree, folder, error) : read_module(&tree, program, folder, error);

    if (r == 0 && status == 0)
        return error_set(error, -ENODATA, "the program ran no WASM that could be profiled");
    if (r == 0 && status > EXIT_BY_SIGNAL)
        notice("a profile is written at exit, and a signal ended the program first");
    if (r <= 0)
        return r;
    show_cut_table_at(TABLE_PERCENT);
    r = show_tree(&tree, UNIT_INSTRUCTIONS, output, error);
    return r < 0 ? r : output_finish(output, error);
}

static int run_profile(char **operands, struct error *error) {
    CLEANUP(output_release) struct output output = OUTPUT_INIT;
    CLEANUP(remove_folder) char *folder = NULL;
    bool script = is_script(operands[0]);

    if (streq(operands[0], "-"))
        return error_set(error, -EUSAGE, "stdin is the program's own, so name a file");

    int r = show_check_flags(error);
    if (r == 0)
        r = output_open(&output, error);
    if (r == 0)
        r = make_folder(&folder, error);
    if (r < 0 || !folder)
        return r;

    int status = (script ? run_script : run_module)(operands, folder, &output, error);
    r = status < 0 ? status : report(operands[0], script, folder, status, &output, error);
    return r < 0 ? r : status;
}

static const struct flag flags[] = {
    {"invoke", 0, "NAME", "call this export; without this, a module is a WASI command", flag_for_runner,
     (char[]){"--invoke"}, NULL},
    {"imports", 0, "FILE", "take host functions from this JavaScript module", flag_for_runner,
     (char[]){"--imports"}, NULL},
    {"dir", 0, "FOLDER", "let a WASI module use FOLDER; may be repeated", flag_for_runner, (char[]){"--dir"},
     NULL},
    {"env", 0, "NAME=TEXT", "give a WASI module this variable; may be repeated", flag_for_runner,
     (char[]){"--env"}, NULL},
    {.group = instrument_flags},
    {.group = show_flags},
    {.group = output_flags},
    {0},
};

static const struct verb profile = {
    .name = "wasm-profile",
    .operands = "PROGRAM [ARGUMENT]...",
    .summary = "Run a WASM module, or a Node script that loads some, and show its call tree",
    .details =
        "Options come before PROGRAM. Without -o, what the program prints goes to stderr. The exit status is\n"
        "the program's. Unless a cut is asked for, the table leaves out paths with less than 0.5%.\n\n"
        "Examples:\n"
        "  nrt-tracectl wasm-profile --invoke fib app.wasm 20\n"
        "  nrt-tracectl wasm-profile --allocations --metric mem --dir . app.wasm input.txt\n"
        "  nrt-tracectl wasm-profile --format svg -o flame.svg app.js\n",
    .flags = flags,
    .operands_min = 1,
    .operands_max = INT_MAX,
    .flags_first = true,
    .run = run_profile,
};
REGISTER(verbs, profile);
