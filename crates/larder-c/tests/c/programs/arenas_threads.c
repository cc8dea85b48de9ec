// Scratch and frame memory through the ends of threads, and across fork.
#define _POSIX_C_SOURCE 200809L
#include "check.h"

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>

#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif

static void *run(void *(*work)(void *), void *argument) {
    pthread_t thread;
    void *result;
    CHECK(pthread_create(&thread, NULL, work, argument) == 0 && pthread_join(thread, &result) == 0);
    return result;
}

static uint64_t capacity(larder_status (*stats)(larder_pool_figures *)) {
    larder_pool_figures figures = LARDER_INIT(larder_pool_figures);
    CHECK_OK(stats(&figures));
    return figures.capacity;
}

static void use_scratch(size_t size) {
    larder_scratch_mark_t mark = larder_scratch_mark();
    memset(larder_scratch_alloc(size, 0), 0xee, size);
    CHECK_OK(larder_scratch_release(mark));
}

static void *gather(void *number) {
    use_scratch(100000);
    void **gathered = larder_frame_alloc(sizeof number, 0);
    *gathered = number;
    return gathered;
}

static void nothing_is_left(void) {
    CHECK_OK(larder_frame_reset());
    larder_usage usage = LARDER_INIT(larder_usage);
    CHECK_OK(larder_category_stats(larder_category_named("Arenas"), &usage));
    CHECK(usage.allocations > 0 && usage.live_blocks == 0);
    CHECK(capacity(larder_scratch_stats) == 0 && capacity(larder_frame_stats) == 0);
}

static void data_outlives_its_thread(void) {
    enum { THREADS = 300 };
    void **gathered[THREADS];
    for (int i = 0; i < THREADS; i++) gathered[i] = run(gather, &gathered[i]);
    CHECK_OK(larder_frame_trim());
    CHECK(capacity(larder_scratch_stats) == 0 && capacity(larder_frame_stats) <= 16 << 10);
    for (int i = 0; i < THREADS; i++) CHECK(*gathered[i] == &gathered[i]);
}

static pthread_key_t key;
static _Thread_local int rounds;
static _Thread_local char *lasting;
static void **from_last_round;

static void destructor(void *first_round) {
    if (++rounds >= *(int *)first_round) {
#ifndef _WIN32 // MinGW's pthreads run destructors under the lock that a new thread needs.
        // Another thread must not get this one's arenas yet.
        run(gather, NULL);
#endif
        from_last_round = gather(&key);
        CHECK(lasting == NULL || strcmp(lasting, "lasts") == 0);
    }
    pthread_setspecific(key, first_round);
}

static void *use_in_destructors(void *first_round) {
    if (*(int *)first_round == 0) lasting = strcpy(larder_scratch_alloc(6, 1), "lasts");
    pthread_setspecific(key, first_round);
    return NULL;
}

static void *release_foreign(void *mark) {
    larder_scratch_mark(); // Left open, with memory.
    CHECK(larder_scratch_alloc(50000, 0) != NULL);
    CHECK(mark == NULL || larder_scratch_release(*(larder_scratch_mark_t *)mark) == LARDER_STALE);
    return NULL;
}

static void *lend_mark(void *unused) {
    larder_scratch_mark_t mark = larder_scratch_mark();
    run(release_foreign, &mark);
    CHECK_OK(larder_scratch_release(mark));
    return unused;
}

enum { WORKERS = 3, FRAMES = 100, VALUES = 3000 };
static pthread_barrier_t barrier;

static void *work_in_frames(void *id) {
    void **values[VALUES];
    for (int frame = 0; frame < FRAMES; frame++) {
        for (int i = 0; i < VALUES; i++) *(values[i] = larder_frame_alloc(sizeof id, 0)) = id;
        pthread_barrier_wait(&barrier);
        for (int i = 0; i < VALUES; i++) CHECK(*values[i] == id);
        if (pthread_barrier_wait(&barrier) != 0) CHECK_OK(larder_frame_reset());
        use_scratch(20000); // Scratch takes no notice of a reset.
        pthread_barrier_wait(&barrier);
    }
    CHECK(capacity(larder_frame_stats) <= WORKERS * (128 << 10));
    return NULL;
}

static void *stay(void *unused) {
    use_scratch(1);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    return unused;
}

// A new thread looks at only a few of the others' arenas.
static void churn_in_a_crowd_does_not_add_up(void) {
    enum { CROWD = 64 };
    pthread_t crowd[CROWD];
    pthread_barrier_init(&barrier, NULL, CROWD + 1);
    for (int i = 0; i < CROWD; i++) CHECK(pthread_create(&crowd[i], NULL, stay, NULL) == 0);
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < 300; i++) run(gather, NULL);
    CHECK(capacity(larder_frame_stats) <= CROWD / 4 * (16 << 10));
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < CROWD; i++) CHECK(pthread_join(crowd[i], NULL) == 0);
}

#ifndef _WIN32
static atomic_bool has_forked;

static void *churn(void *unused) {
    while (!has_forked) run(release_foreign, NULL);
    return unused;
}

static void children_go_on(void) {
    pthread_t other;
    CHECK(pthread_create(&other, NULL, churn, NULL) == 0);
    larder_scratch_mark_t mark = larder_scratch_mark();
    char *text = strcpy(larder_scratch_alloc(7, 1), "parent");
    for (int i = 0; i < 30; i++) {
        pid_t child = fork();
        if (child == 0) {
            void **gathered = run(gather, text);
            use_scratch(100000);
            CHECK(*gathered == text && strcmp(text, "parent") == 0);
            CHECK_OK(larder_frame_reset());
            _Exit(larder_scratch_release(mark));
        }
        int status;
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
    has_forked = true;
    CHECK(pthread_join(other, NULL) == 0);
}
#endif

int main(void) {
    CHECK_OK(larder_set_level(LARDER_LEVEL_CATEGORIES));
    data_outlives_its_thread();
    nothing_is_left();

    // Made after Larder's keys, so its last round comes after theirs.
    CHECK(pthread_key_create(&key, destructor) == 0);
    for (int first_round = 0; first_round <= PTHREAD_DESTRUCTOR_ITERATIONS; first_round++) {
        from_last_round = NULL;
        run(use_in_destructors, &first_round);
        CHECK(*from_last_round == &key);
        nothing_is_left();
    }
    run(lend_mark, NULL);
    nothing_is_left();

    pthread_t workers[WORKERS];
    char ids[WORKERS];
    pthread_barrier_init(&barrier, NULL, WORKERS);
    for (int i = 0; i < WORKERS; i++) pthread_create(&workers[i], NULL, work_in_frames, &ids[i]);
    for (int i = 0; i < WORKERS; i++) pthread_join(workers[i], NULL);
    nothing_is_left();
    pthread_barrier_destroy(&barrier);
    churn_in_a_crowd_does_not_add_up();
    nothing_is_left();
#ifndef _WIN32
    children_go_on();
#endif
}
