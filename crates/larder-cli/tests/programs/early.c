/* A library whose constructor allocates, and waits for threads that make their first allocation.
   Linked in, that is before main; opened with dlopen, it is under the loader's lock. */
#include "check.h"
#include <pthread.h>

int threads_finished;

static void *work(void *unused) {
    churn();
    return malloc(100);
}

__attribute__((constructor)) static void start(void) {
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) CHECK(!pthread_create(&threads[i], NULL, work, NULL));
    for (int i = 0; i < 4; i++) {
        void *block;
        CHECK(!pthread_join(threads[i], &block) && block);
        free(block);
        threads_finished++;
    }
    churn();
}

__attribute__((destructor)) static void finish(void) { churn(); }

int run(void) { return threads_finished == 4 ? 0 : 1; }
