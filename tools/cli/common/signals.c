/* The signals that stop a run. */
#include "common/cli.h"

#include <poll.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

/* So that, with the program's exit, a stop takes under a second. */
static const struct itimerspec GRACE = {.it_value.tv_nsec = 600000000};

static volatile sig_atomic_t stop_signal, has_deadline;
static timer_t deadline;

static void on_stop(int signal_number) {
    stop_signal = signal_number;
    if (has_deadline)
        (void)timer_settime(deadline, 0, &GRACE, NULL);
}

static void on_deadline(int signal_number) {
    static const char LAST_WORDS[] = "\nastra-c: stopped by a signal; " SAME_COMMAND_GOES_ON "\n";
    /* What is stuck may be standard error itself. */
    const bool said = poll(&(struct pollfd){STDERR_FILENO, POLLOUT}, 1, 0) > 0 &&
                      write(STDERR_FILENO, LAST_WORDS, sizeof LAST_WORDS - 1) > 0;
    (void)said;
    _exit(EXIT_SIGNALLED + (stop_signal ? stop_signal : signal_number));
}

void signals_limit_stopping(void) {
    has_deadline = signal(SIGALRM, on_deadline) != SIG_ERR &&
                   timer_create(CLOCK_MONOTONIC, NULL, &deadline) == 0;
}

void signals_catch(void) {
    static const int STOPS[] = {SIGINT, SIGTERM, SIGHUP};
    /* The handler serves once, so a second signal ends the program at once. */
    const struct sigaction stop = {.sa_handler = on_stop,
                                   .sa_flags = (int)(SA_RESTART | SA_RESETHAND)};
    bool caught =
        signal(SIGXFSZ, SIG_IGN) != SIG_ERR; /* a size limit then fails the write instead */
    for (size_t i = 0; i < sizeof STOPS / sizeof STOPS[0]; ++i) {
        struct sigaction before;
        caught =
            caught && sigaction(STOPS[i], NULL, &before) == 0 &&
            (before.sa_handler == SIG_IGN || sigaction(STOPS[i], &stop, NULL) == 0); /* nohup */
    }
    if (!caught)
        complain("cannot catch signals; a stopped run will leave a hidden .part file");
}

int signal_caught(void) {
    return stop_signal;
}
