// The callbacks, and <larder/tracy.h> on a client that is as strict as Tracy's viewer.
#include "cases.h"

#define TRACY_ENABLE
#include "tracy/TracyC.h"
#include <larder/tracy.h>

#define SLOTS 64

// Pools are told apart by the address of their names.
static struct {
    const void *block;
    size_t size;
    const char *pool;
} live[4 * SLOTS];
static size_t live_count, allocations, frames;
static bool is_connected = true, is_destroyed;
static pthread_mutex_t client = PTHREAD_MUTEX_INITIALIZER;

static size_t place_of(const void *block) {
    size_t place = 0;
    while (place < live_count && live[place].block != block) place++;
    return place;
}

// The client allocates under its own lock, so any recursion would hang.
static void enter_client(void) {
    CHECK(!is_destroyed && pthread_mutex_lock(&client) == 0);
    larder_free(larder_realloc(larder_alloc(24), 200));
}

int client_is_connected(void) { return is_connected; }

void client_allocated(const void *block, size_t size, const char *pool) {
    enter_client();
    CHECK(pool && place_of(block) == live_count && live_count < COUNT(live));
    live[live_count].block = block, live[live_count].size = size, live[live_count++].pool = pool;
    allocations++;
    pthread_mutex_unlock(&client);
}

void client_freed(const void *block, const char *pool) {
    enter_client();
    size_t place = place_of(block);
    CHECK(place < live_count && live[place].pool == pool);
    live[place] = live[--live_count];
    pthread_mutex_unlock(&client);
}

void client_frame(const char *name) {
    enter_client();
    frames += strcmp(name, "Larder") == 0;
    pthread_mutex_unlock(&client);
}

static bool is_live(const void *block, size_t size, const char *pool) {
    size_t place = place_of(block);
    return place < live_count && live[place].size == size && !strcmp(live[place].pool, pool);
}

static void a_block_stays_in_its_first_pool(larder_level level) {
    CHECK_OK(larder_set_level(level));
    // This fills the thread's cache, whose fast paths must then close.
    larder_free(larder_alloc(100));
    void *older = larder_malloc_in("Older", 100), *oldest = larder_alloc(100);
    CHECK_OK(larder_tracy_start());
    larder_free(oldest);

    void *block = larder_malloc_in("Audio", 100);
    CHECK(is_live(block, 100, "Audio"));
    const size_t sizes[] = {101, 5000, 300 * KIB, 301 * KIB, 8};
    for (size_t step = 0; step < COUNT(sizes); step++) {
        block = larder_realloc_in("Physics", block, sizes[step]);
        CHECK(live_count == 1 && is_live(block, sizes[step], "Audio"));
    }
    CHECK(!larder_realloc(block, TOO_MUCH) && !larder_alloc(TOO_MUCH));
    CHECK(live_count == 1 && is_live(block, 8, "Audio"));
    larder_free_sized(block, 8, 0);

    older = larder_realloc_in("Physics", older, 900);
    CHECK(live_count == 1 && is_live(older, 900, level == LARDER_LEVEL_OFF ? "Physics" : "Older"));
    void *zeros = larder_alloc_zeroed(33, 0), *aligned = larder_alloc_aligned(70, 4096);
    CHECK(is_live(zeros, 33, "(none)") && is_live(aligned, 70, "(none)"));
    larder_mark_frame();
    CHECK(frames == 1);
    // The client's own blocks are in no figure.
    CHECK(usage_of("Audio").allocations == (level == LARDER_LEVEL_OFF ? 0 : 1 + COUNT(sizes)));

    CHECK_OK(larder_tracy_stop());
    size_t before = allocations;
    larder_free(zeros), larder_free(larder_alloc(100)), larder_mark_frame();
    CHECK(live_count == 0 && allocations == before && frames == 1);
}

static void nothing_is_sent_or_kept_without_a_viewer(void) {
    is_connected = false;
    CHECK_OK(larder_tracy_start());
    uint64_t before = tracker_figures().tracker_bytes;
    static void *blocks[50000];
    for (size_t index = 0; index < COUNT(blocks); index++) blocks[index] = larder_alloc(16);
    larder_mark_frame();
    CHECK(tracker_figures().tracker_bytes < before + 256 * KIB);
    is_connected = true;
    for (size_t index = 0; index < COUNT(blocks); index++) larder_free(blocks[index]);
    CHECK(allocations == 0 && frames == 0 && is_live(larder_alloc(16), 16, "(none)"));
}

static struct {
    pthread_mutex_t lock;
    void *block;
} slots[SLOTS];

// Threads resize and free each other's blocks. Each now and then restarts the feed or sets a level.
static void *churn(void *seed) {
    uint32_t state = (uint32_t)(uintptr_t)seed;
    const char *const names[] = {"Audio", "Physics", "Scripts"};
    // Large blocks go straight back to the shared heap, for any thread to reuse.
    const size_t sizes[] = {24, 100, 3000, 300000, 600000};
    for (int step = 1; step <= 1500; step++) {
        uint32_t dice = (state = state * 1664525 + 1013904223) >> 8;
        size_t slot = dice % SLOTS, size = sizes[dice / SLOTS % 5];
        pthread_mutex_lock(&slots[slot].lock);
        if (dice % 7 < 2) {
            larder_free_and_null(&slots[slot].block);
        } else {
            CHECK((slots[slot].block = larder_realloc_in(names[dice % 3], slots[slot].block, size)));
        }
        pthread_mutex_unlock(&slots[slot].lock);
        if (step % 100 == 50) CHECK_OK(larder_set_level(dice % 4));
        if (step % 400 == 0) CHECK(larder_tracy_stop() == LARDER_OK && larder_tracy_start() == LARDER_OK);
    }
    return NULL;
}

static void events_alternate_across_threads_levels_and_restarts(void) {
    pthread_t threads[4];
    for (size_t slot = 0; slot < SLOTS; slot++) pthread_mutex_init(&slots[slot].lock, NULL);
    CHECK_OK(larder_tracy_start());
    for (uintptr_t index = 0; index < COUNT(threads); index++) {
        CHECK(pthread_create(&threads[index], NULL, churn, (void *)index) == 0);
    }
    for (size_t index = 0; index < COUNT(threads); index++) pthread_join(threads[index], NULL);
    for (size_t slot = 0; slot < SLOTS; slot++) larder_free(slots[slot].block);
    CHECK(live_count == 0 && allocations > 150);
}

static void *victim;

static bool free_the_victim(void *context, const void *block, size_t size, larder_category in) {
    FAILS(larder_set_callbacks(NULL), LARDER_UNSUPPORTED, LARDER_UNSUPPORTED, "a callback");
    larder_free_and_null(&victim);
    return larder_tracy_on_allocation_(context, block, size, in);
}

static void a_free_inside_a_callback_is_sent_before_its_address_returns(void) {
    larder_callbacks callbacks = larder_tracy_callbacks_();
    callbacks.on_allocation = free_the_victim;
    CHECK_OK(larder_set_callbacks(&callbacks));
    void *first = victim = larder_alloc(64);
    CHECK(larder_alloc(1000) && !victim);
    for (int tries = 0; larder_alloc(64) != first; tries++) CHECK(tries < 200);
    CHECK_OK(larder_set_callbacks(NULL));
    CHECK(live_count == 0);
}

static void count(void *counter) { ++*(int *)counter; }

static void count_free(void *counter, const void *block, size_t size, larder_category category) {
    CHECK(block && size == 40 && category == larder_category_named("Audio"));
    count(counter);
}

static void any_function_may_be_null(void) {
    int calls = 0;
    larder_callbacks callbacks = {.context = &calls, .on_frame = count};
    INVALID(larder_set_callbacks(&callbacks), "struct_size");
    INVALID(larder_abandon_callbacks(NULL), "null");
    callbacks.struct_size = sizeof callbacks;
    CHECK_OK(larder_set_callbacks(&callbacks));
    larder_free(larder_alloc(1)), larder_mark_frame();
    CHECK(calls == 1);

    larder_callbacks frees = callbacks;
    frees.on_frame = NULL, frees.on_free = count_free;
    CHECK_OK(larder_set_callbacks(&frees));
    CHECK_OK(larder_abandon_callbacks(&callbacks));
    larder_free(larder_malloc_in("Audio", 40)), larder_mark_frame();
    CHECK(calls == 2 && larder_malloc_in("Audio", 40));
    CHECK_OK(larder_abandon_callbacks(&frees));
    CHECK_OK(larder_set_callbacks(NULL));
    CHECK(calls == 2);
}

#ifndef _WIN32

static void a_forked_child_sends_nothing(void) {
    CHECK_OK(larder_tracy_start());
    void *block = larder_alloc(100);
    is_destroyed = true;
    RUN((larder_free(block), larder_alloc(100), larder_mark_frame(), larder_tracy_stop()));
    CHECK(is_live(block, 100, "(none)"));
}

static void reach_a_cancellation_point(void *calls, const void *block, size_t size, larder_category in) {
    (void)block, (void)size, (void)in;
    pthread_testcancel();
    count(calls);
}

static void *free_once_cancelled(void *block) {
    pthread_cancel(pthread_self());
    larder_free(block);
    pthread_testcancel();
    return NULL;
}

static void a_thread_is_not_cancelled_inside_a_callback(void) {
    int calls = 0;
    larder_callbacks callbacks = LARDER_INIT(larder_callbacks);
    callbacks.context = &calls, callbacks.on_free = reach_a_cancellation_point;
    CHECK_OK(larder_set_callbacks(&callbacks));
    pthread_t thread;
    void *result = NULL;
    CHECK(pthread_create(&thread, NULL, free_once_cancelled, larder_alloc(100)) == 0);
    CHECK(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED && calls >= 1);
    CHECK_OK(larder_set_callbacks(NULL));
}

static void destroy_client(void) {
    is_destroyed = true;
    larder_free(larder_alloc(100));
    // The leak is still to be seen.
    _Exit(live_count == 1 ? 0 : 1);
}

static void the_feed_ends_at_exit_before_the_client(void) {
    atexit(destroy_client);
    CHECK(larder_tracy_start() == LARDER_OK && larder_alloc(100));
    exit(1);
}

#endif

int main(void) {
    RUN(a_block_stays_in_its_first_pool(LARDER_LEVEL_OFF));
    RUN(a_block_stays_in_its_first_pool(LARDER_LEVEL_CATEGORIES));
    RUN(a_block_stays_in_its_first_pool(LARDER_LEVEL_SAMPLED));
    RUN(a_block_stays_in_its_first_pool(LARDER_LEVEL_FULL));
    RUN(a_block_stays_in_its_first_pool(LARDER_LEVEL_GUARD));
    RUN(nothing_is_sent_or_kept_without_a_viewer());
    RUN(events_alternate_across_threads_levels_and_restarts());
    RUN(a_free_inside_a_callback_is_sent_before_its_address_returns());
    RUN(any_function_may_be_null());
#ifndef _WIN32
    RUN(a_forked_child_sends_nothing());
    RUN(a_thread_is_not_cancelled_inside_a_callback());
    RUN(the_feed_ends_at_exit_before_the_client());
#endif
}
