/* Workers that never allocate free what the main thread made, and then all threads sleep. */
#include "check.h"
#include <pthread.h>
#include <sys/stat.h>

enum { WORKERS = 4, EACH = 20000, SIZE = 1000 };
static void *blocks[WORKERS][EACH];
static pthread_barrier_t step;

static void *work(void *share) {
    pthread_barrier_wait(&step);
    for (int i = 0; i < EACH; i++) free(((void **)share)[i]);
    pthread_barrier_wait(&step);
    pthread_exit(share);
}

static void load(void) {
    for (int i = 0; i < WORKERS * EACH; i++) CHECK((blocks[i % WORKERS][i / WORKERS] = calloc(1, SIZE)));
    CHECK(mallinfo2().arena > 64 * MIB);
}

static int threads(void) {
    struct stat tasks;
    CHECK(!stat("/proc/self/task", &tasks));
    return tasks.st_nlink - 2;
}

int main(int count, char **arguments) {
    alarm(300);
    int loads_first = count > 1 && !strcmp(arguments[1], "load-first");
    pthread_t workers[WORKERS];
    pthread_barrier_init(&step, NULL, WORKERS + 1);
    if (loads_first) load();
    CHECK(threads() == 1);
    for (int i = 0; i < WORKERS; i++) CHECK(!pthread_create(&workers[i], NULL, work, blocks[i]));
    if (!loads_first) load();
    pthread_barrier_wait(&step);
    while (mallinfo2().arena > 16 * MIB) usleep(50000);
    pthread_barrier_wait(&step);
    for (int i = 0; i < WORKERS; i++) {
        void *result;
        CHECK(!pthread_join(workers[i], &result) && result == blocks[i]);
    }
    while (threads() > 1) usleep(1000);
}
