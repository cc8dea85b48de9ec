/* A library that guards its state across fork, as many do: its constructor registers handlers
   that hold a mutex, before anything has allocated. Another thread allocates under that mutex. */
#include "check.h"
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>

#ifdef LIBRARY
static pthread_mutex_t state = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool held, forking;

static void prepare(void) {
    forking = 1;
    pthread_mutex_lock(&state);
}

static void release(void) { pthread_mutex_unlock(&state); }

__attribute__((constructor)) static void start(void) {
    CHECK(getenv("HOME"));
    CHECK(!pthread_atfork(prepare, release, release));
}

static void *work(void *unused) {
    pthread_mutex_lock(&state);
    held = 1;
    while (!forking) usleep(100);
    /* Large blocks need the heap's own lock. */
    for (size_t size = MIB; size < 100 * MIB; size *= 3) free(malloc(size));
    release();
    return NULL;
}

void fork_while_held(void) {
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, work, NULL));
    while (!held) usleep(100);
    pid_t child = fork();
    if (child == 0) _exit(malloc(MIB) == NULL);
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
    CHECK(!pthread_join(thread, NULL));
}
#else
void fork_while_held(void);

int main(void) {
    alarm(300);
    CHECK(is_larders("malloc"));
    fork_while_held();
}
#endif
