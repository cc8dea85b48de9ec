// Ten frames in which "mixer" allocates once, in frame 6, and "music" never. A thread that is named
// "loader" only after it has allocated then forks, and its child allocates 7 blocks under a new name.
#include "check.h"
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_barrier_t barrier;

void end_frame(int frame, int unused) { CHECK(frame + unused >= 0); }

static void grow_voices(void) { free(malloc(48)); }

static void *play(void *name) {
    CHECK(!pthread_setname_np(pthread_self(), name));
    for (int frame = 0; frame < 10; frame++) {
        pthread_barrier_wait(&barrier);
        if (frame == 6 && !strcmp(name, "mixer")) grow_voices();
        pthread_barrier_wait(&barrier);
    }
    return NULL;
}

static void *load(void *unused) {
    for (int i = 0; i < 5; i++) free(malloc(48));
    CHECK(!pthread_setname_np(pthread_self(), "loader"));
    CHECK(pthread_setname_np(pthread_self(), "a name that is too long"));
    pid_t child = fork();
    if (!child) {
        free(malloc(48));
        CHECK(!pthread_setname_np(pthread_self(), "child"));
        for (int i = 0; i < 7; i++) free(malloc(48));
        exit(0);
    }
    CHECK(waitpid(child, NULL, 0) == child);
    return NULL;
}

int main(void) {
    pthread_t threads[3];
    pthread_barrier_init(&barrier, NULL, 3);
    CHECK(!pthread_create(&threads[0], NULL, load, NULL) && !pthread_join(threads[0], NULL));
    CHECK(!pthread_create(&threads[1], NULL, play, "mixer"));
    CHECK(!pthread_create(&threads[2], NULL, play, "music"));
    for (int frame = 0; frame < 10; frame++) {
        pthread_barrier_wait(&barrier);
        pthread_barrier_wait(&barrier);
        end_frame(frame, 0);
    }
    CHECK(!pthread_join(threads[1], NULL) && !pthread_join(threads[2], NULL));
}
