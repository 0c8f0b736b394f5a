/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/verb.h"

#include "common/base/parse.h"
#include "common/base/show.h"

#include <assert.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>

#define FLAGS_MAX 32
#define LONG_ONLY 256

struct flag_table {
    const struct flag *flags[FLAGS_MAX];
    struct option options[FLAGS_MAX + 1];
    char letters[2 * FLAGS_MAX + 3];
    int count;
};

void notice(const char *format, ...) {
    va_list arguments;

    fflush(stdout);
    va_start(arguments, format);
    fputs("nrt-tracectl: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
}

void notice_count(uint64_t count, const char *what, const char *consequence) {
    if (count > 0)
        notice("%s: %s (%s)", what, SHOW_COUNT(count), consequence);
}

const char *flag_switch(const char *value, void *target) {
    (void)value;
    *(bool *)target = true;
    return NULL;
}

const char *flag_string(const char *value, void *target) {
    *(const char **)target = value;
    return value[0] ? NULL : "a value that is not empty";
}

const char *flag_u64(const char *value, void *target) {
    return parse_u64(text_of(value), target) < 0 ? "a whole number" : NULL;
}

const char *flag_duration(const char *value, void *target) {
    return parse_duration(text_of(value), target) < 0 ? "a time such as 250ms, 30s, 5min or 2h" : NULL;
}

const char *flag_choice(const char *value, void *target) {
    struct choice *choice = target;
    struct text list = text_of(choice->list), item;

    for (choice->index = 0; text_split(&list, ',', &item); choice->index++)
        if (text_equal(item, text_of(value)))
            return NULL;
    return choice->list;
}

static struct choice format = {.list = "table, json"};

const struct flag format_flags[] = {
    {"format", 0, "FORMAT", "table (the default) or json", flag_choice, &format, NULL},
    {0},
};

bool format_is_json(void) {
    return format.index == 1;
}

static void add_flag(struct flag_table *table, const struct flag *flag) {
    char *letters = strchr(table->letters, '\0');

    assert(table->count < FLAGS_MAX);
    table->flags[table->count] = flag;
    table->options[table->count] =
        (struct option){flag->name, flag->value ? required_argument : no_argument, NULL,
                        flag->letter ? flag->letter : LONG_ONLY + table->count};
    table->count++;
    if (flag->letter) {
        letters[0] = flag->letter;
        letters[1] = flag->value ? ':' : '\0';
    }
}

static void add_flags(struct flag_table *table, const struct flag *list) {
    for (const struct flag *flag = list; flag && (flag->name || flag->group); flag++)
        if (flag->group)
            add_flags(table, flag->group);
        else
            add_flag(table, flag);
}

static void print_help(const struct verb *verb, const struct flag_table *table) {
    printf("Usage: nrt-tracectl %s [OPTION]...%s%s\n%s.\n\nOptions:\n", verb->name, verb->operands ? " " : "",
           verb->operands ? verb->operands : "", verb->summary);
    for (int i = 0; i < table->count; i++) {
        const struct flag *flag = table->flags[i];
        int width = flag->letter ? printf("  -%c, ", flag->letter) : printf("      ");

        width += printf("--%s %s", flag->name, flag->value ? flag->value : "");
        printf("%*s%s\n", MAX(30 - width, 1), "", flag->help);
    }
    printf("\n%s", verb->details);
}

static const struct flag *find_flag(const struct flag_table *table, int code) {
    for (int i = 0; i < table->count; i++)
        if (table->options[i].val == code)
            return table->flags[i];
    return NULL;
}

static int refuse_flag(const struct flag_table *table, const char *word, struct error *error) {
    const struct flag *flag = find_flag(table, optopt);

    if (flag)
        return error_set(error, -EUSAGE, "--%s %s", flag->name,
                         flag->value ? "needs a value" : "takes no value");
    return error_set(error, -EUSAGE, "unknown option '%s'",
                     PRINTABLE(optopt ? ((struct text){(char[]){'-', (char)optopt}, 2}) : text_of(word)));
}

static int check_operands(const struct verb *verb, int argc, char **argv, struct error *error) {
    if (argc - optind < verb->operands_min)
        return error_set(error, -EUSAGE, "%s needs %s", verb->name, verb->operands);
    if (argc - optind > verb->operands_max)
        return error_set(error, -EUSAGE, "unexpected argument '%s'",
                         PRINTABLE(text_of(argv[optind + verb->operands_max])));
    return optind;
}

int verb_parse(const struct verb *verb, int argc, char **argv, struct error *error) {
    static const struct flag help = {.name = "help", .letter = 'h', .help = "show this help"};
    struct flag_table table = {.letters = {verb->flags_first ? '+' : '\0'}};

    add_flags(&table, verb->flags);
    add_flag(&table, &help);
    opterr = 0;
    for (int code; (code = getopt_long(argc, argv, table.letters, table.options, NULL)) >= 0;) {
        const struct flag *flag = find_flag(&table, code);

        if (!flag)
            return refuse_flag(&table, argv[optind - 1], error);
        if (flag == &help) {
            print_help(verb, &table);
            exit(0);
        }

        const char *expected = flag->parse(optarg, flag->target);
        if (expected)
            return error_set(error, -EUSAGE, "--%s takes %s%s, not '%s'", flag->name,
                             flag->parse == flag_choice ? "one of " : "", expected,
                             PRINTABLE(text_of(optarg)));
    }
    return check_operands(verb, argc, argv, error);
}
