// The fixed-size pool, against a shadow model on several threads, and its refusals.
#include "check.h"
#include "random.h"
#include <pthread.h>

enum { THREADS = 3, SLOTS = 70, SIZE = 40, ALIGN = 32, STRIDE = 64 };
static larder_fixed_pool *pool;

static larder_pool_figures stats(void) {
    larder_pool_figures figures = LARDER_INIT(larder_pool_figures);
    CHECK_OK(larder_fixed_pool_stats(pool, &figures));
    return figures;
}

static void *shadow(void *number) {
    void *live[SLOTS] = {0};
    uint64_t seed = (uintptr_t)number;
    for (int step = 0; step < 8000; step++) {
        size_t i = below(&seed, SLOTS);
        int byte = (int)(i + SLOTS * (uintptr_t)number);
        if (live[i]) {
            CHECK(holds(live[i], byte, SIZE));
            CHECK_OK(larder_fixed_pool_free(pool, live[i]));
            live[i] = NULL;
        } else {
            CHECK((live[i] = larder_fixed_pool_alloc(pool)) && (uintptr_t)live[i] % ALIGN == 0);
            memset(live[i], byte, SIZE);
        }
        if (step % 500 == 0) CHECK_OK(larder_fixed_pool_check(pool));
    }
    for (int i = 0; i < SLOTS; i++) CHECK_OK(larder_fixed_pool_free(pool, live[i]));
    return NULL;
}

static void threads(void) {
    CHECK((pool = larder_fixed_pool_create(SIZE, ALIGN, THREADS * SLOTS, NULL)));
    pthread_t workers[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++) CHECK(!pthread_create(&workers[i], NULL, shadow, (void *)i));
    for (int i = 0; i < THREADS; i++) CHECK(!pthread_join(workers[i], NULL));
    CHECK(stats().used == 0 && stats().capacity == THREADS * SLOTS * STRIDE && stats().failures == 0);
    REFUSED(larder_fixed_pool_publish(pool), LARDER_INVALID_ARGUMENT, "no name");
    CHECK_OK(larder_fixed_pool_destroy(pool));
}

static bool note_used(void *used, const larder_pool_snapshot *shown) {
    if (!strcmp(shown->name, "Bullets")) *(uint64_t *)used = shown->figures->used;
    return true;
}

static void exactly_its_count_in_the_callers_memory(void) {
    enum { COUNT = 5 };
    static unsigned char memory[1000];
    size_t bytes = larder_fixed_pool_bytes_for(SIZE, ALIGN, COUNT), count;
    larder_fixed_pool_options options = LARDER_INIT(larder_fixed_pool_options);
    options.name = "Bullets";
    CHECK((pool = larder_fixed_pool_create_in(memory + 1, bytes, SIZE, ALIGN, &options)));
    char *blocks[COUNT];
    for (int i = 0; i < COUNT; i++) {
        CHECK((blocks[i] = larder_fixed_pool_alloc(pool)) && (uintptr_t)blocks[i] % ALIGN == 0);
        CHECK(larder_fixed_pool_contains(pool, memset(blocks[i], 1, SIZE)));
    }
    CHECK(!larder_fixed_pool_alloc(pool) && stats().failures == 1);
    CHECK_FAILURE(LARDER_OUT_OF_MEMORY, "all 5 blocks");

    REFUSED(larder_fixed_pool_free(pool, blocks[1] + 1), LARDER_INVALID_ARGUMENT, "not the start");
    REFUSED(larder_fixed_pool_free(pool, &count), LARDER_INVALID_ARGUMENT, "outside");
    CHECK_OK(larder_fixed_pool_free(pool, blocks[0]));
    REFUSED(larder_fixed_pool_free(pool, blocks[0]), LARDER_INVALID_ARGUMENT, "freed already");
    void *left[2];
    CHECK_OK(larder_fixed_pool_outstanding(pool, left, 2, &count));
    CHECK(count == COUNT - 1 && left[0] == blocks[1] && left[1] == blocks[2]);

    uint64_t shown = 0;
    CHECK_OK(larder_fixed_pool_publish(pool));
    CHECK_OK(larder_list_pools(note_used, &shown));
    CHECK(shown == (COUNT - 1) * STRIDE);
    CHECK_OK(larder_fixed_pool_destroy(pool));
    CHECK(memory[0] == 0 && holds(memory + 1 + bytes, 0, sizeof memory - 1 - bytes));
}

static void refusals(void) {
    char memory[16];
    CHECK(!larder_fixed_pool_create(8, 0, 0, NULL));
    CHECK_FAILURE(LARDER_INVALID_ARGUMENT, "at least one block");
    CHECK(!larder_fixed_pool_create(8, 3, 1, NULL));
    CHECK_FAILURE(LARDER_INVALID_ARGUMENT, "no power of two");
    CHECK(!larder_fixed_pool_create(1 << 20, 0, SIZE_MAX / 2, NULL));
    CHECK_FAILURE(LARDER_OUT_OF_MEMORY, "refused");
    CHECK(larder_fixed_pool_bytes_for(1 << 20, 0, SIZE_MAX / 2) == SIZE_MAX);
    CHECK(!larder_fixed_pool_create_in(memory, sizeof memory, 64, 0, NULL));
    CHECK_FAILURE(LARDER_INVALID_ARGUMENT, "has 16 bytes");
    CHECK(!larder_fixed_pool_create_in(NULL, 1000, 64, 0, NULL) && !larder_fixed_pool_alloc(NULL));
    CHECK_FAILURE(LARDER_INVALID_ARGUMENT, "is null");
    CHECK_OK(larder_fixed_pool_destroy(NULL));
}

int main(void) {
    threads();
    exactly_its_count_in_the_callers_memory();
    refusals();
}
