/* Forks while threads allocate. With an argument, fork handlers allocate too: one set registered
   before the heap's first use, and one after. */
#include "check.h"
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>

static atomic_bool stop;
static _Atomic(void *) passed;

static void allocate(void) {
    churn();
    free(malloc(80 * MIB));
}

static void register_handlers(int argc) {
    if (argc > 1) CHECK(!pthread_atfork(allocate, allocate, allocate));
}
__attribute__((used, section(".preinit_array"))) static void (*hook)(int) = register_handlers;

static void *once(void *unused) {
    allocate();
    free(atomic_exchange(&passed, malloc(64)));
    return NULL;
}

static void on_new_thread(void) {
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, once, NULL) && !pthread_join(thread, NULL));
}

static void *work(void *unused) {
    while (!stop) {
        once(NULL);
        on_new_thread();
        malloc_trim(0);
    }
    return NULL;
}

int main(int argc, char **argv) {
    CHECK(is_larders("malloc"));
    allocate();
    register_handlers(argc);
    pthread_t threads[3];
    for (int i = 0; i < 3; i++) CHECK(!pthread_create(&threads[i], NULL, work, NULL));
    for (int i = 0; i < 60; i++) {
        pid_t child = fork();
        if (child == 0) {
            alarm(300);
            once(NULL);
            on_new_thread();
            malloc_trim(0);
            exit(0);
        }
        int status;
        CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
    }
    stop = 1;
    for (int i = 0; i < 3; i++) CHECK(!pthread_join(threads[i], NULL));
}
