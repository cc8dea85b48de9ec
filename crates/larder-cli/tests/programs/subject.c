/* A program for `larder run` to run. It touches 32 MiB, then does as its argument says. */
#include "check.h"
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

static void report(int signal) {
    dprintf(1, "got %d\n", signal);
    if (signal == SIGTERM) _exit(7);
}

int main(int argc, char **argv) {
    const char *action = argc > 1 ? argv[1] : "";
    alarm(300);
    CHECK(!setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}));
    CHECK(is_larders("malloc"));
    void *block = malloc(32 * MIB);
    if (!block) return 9;
    memset(block, 1, 32 * MIB);

    if (!strcmp(action, "close")) closefrom(0);
    if (!strcmp(action, "exec")) {
        CHECK(execv("./missing", argv) == -1 && errno == ENOENT);
        execlp("sh", "sh", "-c", "test $6 = 6", "0", "1", "2", "3", "4", "5", "6", (char *)NULL);
        return 8;
    }
    if (!strcmp(action, "failed_exec")) CHECK(execv("./missing", argv) == -1);
    if (!strcmp(action, "_exit")) _exit(0);
    if (!strcmp(action, "quick_exit")) quick_exit(0);
    if (!strcmp(action, "terminated")) raise(SIGTERM);
    if (!strcmp(action, "crash")) *(volatile int *)NULL = 0;
    if (!strcmp(action, "fork")) {
        if (fork() == 0) exit(malloc(200 * MIB) == NULL);
        wait(NULL);
        raise(SIGKILL);
    }
    if (!strcmp(action, "listen")) {
        sigset_t all, none;
        sigfillset(&all), sigemptyset(&none);
        struct sigaction handler = {.sa_handler = report, .sa_mask = all};
        const int signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGWINCH, SIGCONT, SIGTERM, SIGRTMIN, SIGRTMIN + 1};
        for (int i = 0; i < 9; i++) sigaction(signals[i], &handler, NULL);
        dprintf(1, "ready\n");
        for (;;) sigsuspend(&none);
    }
}
