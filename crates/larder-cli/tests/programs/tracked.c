/* A program for the tracker to watch. It does as its argument says. */
#include "check.h"
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

#define OWN_FRAME __attribute__((noinline, noclone))

void *volatile kept;

OWN_FRAME void load_texture(size_t size) { CHECK((kept = malloc(size)) != NULL); }

OWN_FRAME void load_level(int textures, size_t size) {
    for (int i = 0; i < textures; i++) load_texture(size);
}

OWN_FRAME void descend(int depth) {
    if (depth > 0) descend(depth - 1);
    else load_texture(MIB);
    kept = NULL;
}

OWN_FRAME void release_texture(void *block) {
    free(block);
    kept = NULL;
}

static void wait_for(pid_t child) {
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

/* Enough for the heap to start its background thread. */
static void *load_much(void *unused) { return load_level(10, 5 << 20), unused; }

int main(int argc, char **argv) {
    const char *action = argc > 1 ? argv[1] : "";
    alarm(300);
    CHECK(errno == 0 && !setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}));
    if (!strcmp(action, "helper")) return load_level(30, 3000), 0;
    load_level(1000, 1000);

    /* A capture may lack the last two seconds. */
    if (!strcmp(action, "crash")) usleep(2100000), *(volatile int *)NULL = 0;
    if (!strcmp(action, "kill")) usleep(2100000), raise(SIGKILL);
    if (!strcmp(action, "deep")) descend(100);
    if (!strcmp(action, "idle")) usleep(500000);
    if (!strcmp(action, "read")) CHECK(read(0, &(char){0}, 1) == 0);
    if (!strcmp(action, "end_thread")) pthread_exit(NULL);
    if (!strcmp(action, "wander")) {
        closefrom(0);
        CHECK(!chdir("/"));
        load_level(1000, 1000);
    }
    if (!strcmp(action, "worker")) {
        pthread_t worker;
        CHECK(!pthread_create(&worker, NULL, load_much, NULL) && !pthread_join(worker, NULL));
    }
    if (!strcmp(action, "children")) {
        CHECK(!chdir("/"));
        pid_t forked = fork();
        if (forked == 0) load_level(20, 2000), exit(0);
        wait_for(forked);
        pid_t started = fork();
        if (started == 0) execl("/proc/self/exe", "helper", "helper", NULL), _exit(1);
        wait_for(started);
        dprintf(1, "%d %d", forked, started);
    }
    if (!strcmp(action, "bad_frees")) {
        static char not_from_malloc[64] __attribute__((aligned(16)));
        void *block = kept;
        release_texture(block);
        release_texture(block);
        release_texture(not_from_malloc + 16);
        /* Had the second free gone through, one block would now be handed out twice. */
        void *first = malloc(1000), *second = malloc(1000);
        CHECK(first != second);
        churn();
    }
    if (!strcmp(action, "outlast")) {
        for (int depth = 0; depth < 25; depth++) descend(depth), usleep(100000);
        dprintf(1, "finished");
    }
}
