/* Runs its arguments on a terminal, types Ctrl-C, then sends SIGTERM. Their output is its own. */
#include "check.h"
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

int main(int argc, char **argv) {
    int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC), output[2], status;
    CHECK(terminal >= 0 && !unlockpt(terminal) && !pipe2(output, O_CLOEXEC));
    pid_t child = fork();
    if (child == 0) {
        CHECK(setsid() > 0 && dup2(open(ptsname(terminal), O_RDWR), 0) == 0 && dup2(output[1], 1) == 1);
        CHECK(!execv(argv[1], argv + 1));
    }
    close(output[1]);
    FILE *lines = fdopen(output[0], "r");
    char line[100];
    for (int count = 0; fgets(line, sizeof line, lines); count++) {
        fputs(line, stdout);
        if (count < 10) CHECK(write(terminal, "\3", 1) == 1);
        if (count == 10) usleep(100000), kill(child, SIGTERM);
    }
    CHECK(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 7);
}
