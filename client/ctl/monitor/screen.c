/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/monitor/screen.h"

#include "common/base/buffer.h"
#include "common/base/clock.h"
#include "common/base/io.h"

#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>

/* The other screen, no cursor, and long lines cut at the edge. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"

static struct termios original;
static bool has_keys;
static volatile sig_atomic_t entered;

static void enter(void) {
    struct termios raw = original;

    raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    raw.c_cc[VMIN] = 1;
    entered = true;
    if (has_keys)
        tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    write_all(STDOUT_FILENO, TEXT(ENTER));
}

void screen_close(void) {
    if (!TAKE(entered, false))
        return;
    write_all(STDOUT_FILENO, TEXT(LEAVE));
    if (has_keys)
        tcsetattr(STDIN_FILENO, TCSAFLUSH, &original);
}

/* Lets the signal do what it would have done. Only a stop comes back from that. */
static void on_signal(int signal) {
    struct sigaction ours;

    if (signal == SIGWINCH || !entered)
        return;
    screen_close();
    sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, &ours);
    raise(signal);
    sigaction(signal, &ours, NULL);
    enter();
}

void screen_open(void) {
    static const int signals[] = {SIGABRT, SIGALRM, SIGBUS,  SIGHUP,  SIGINT,  SIGQUIT,
                                  SIGSEGV, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2, SIGWINCH};

    has_keys = tcgetattr(STDIN_FILENO, &original) == 0;
    for (size_t i = 0; i < ELEMENTSOF(signals); i++)
        sigaction(signals[i], &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_NODEFER}, NULL);
    enter();
}

static struct winsize size_now(void) {
    struct winsize size = {0};

    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    return size.ws_row > 0 && size.ws_col > 0 ? size : (struct winsize){.ws_row = 24, .ws_col = 80};
}

unsigned screen_columns(void) {
    return size_now().ws_col;
}

size_t screen_draw(struct text lines, size_t fixed, size_t first) {
    CLEANUP(buffer_release) struct buffer frame = {0};
    size_t rows = size_now().ws_row, count = 0, row = 0;

    for (size_t i = 0; i < lines.size; i++)
        count += lines.data[i] == '\n';
    first = MIN(first, saturating_sub(count, rows));
    for (size_t i = 0; i < count && row < rows; i++) {
        struct text line = text_between(lines.data, memchr(lines.data, '\n', lines.size));

        if (i < fixed || i >= fixed + first)
            buffer_printf(&frame, "\033[%zu;1H\033[K%.*s", ++row, TEXT_ARG(line));
        lines = text_skip(lines, line.size + 1);
    }
    if (row < rows)
        buffer_printf(&frame, "\033[%zu;1H\033[J", row + 1);
    write_all(STDOUT_FILENO, buffer_text(&frame));
    return first;
}

int screen_wait(uint64_t ns) {
    struct pollfd keys = {.fd = has_keys ? STDIN_FILENO : -1, .events = POLLIN};
    struct timespec timeout = timespec_from_ns(ns);
    char typed[16];

    if (ppoll(&keys, 1, &timeout, NULL) <= 0)
        return SCREEN_NO_KEY;

    ssize_t size = read(STDIN_FILENO, typed, sizeof(typed));
    if (size <= 0)
        return SCREEN_GONE;
    if (size >= 3 && typed[0] == '\033')
        return typed[2] == 'A' ? 'k' : typed[2] == 'B' ? 'j' : SCREEN_NO_KEY;
    return (unsigned char)typed[0];
}
