// The region, against a shadow model on several threads, and its refusals.
#include "check.h"
#include "random.h"
#include <pthread.h>

static unsigned char memory[1 << 20], more[1 << 16];
static larder_region *region;

static void *shadow(void *number) {
    enum { SLOTS = 60 };
    struct { void *start; size_t size; } live[SLOTS] = {{0}};
    uint64_t seed = (uintptr_t)number;
    for (int step = 0; step < 8000; step++) {
        size_t i = below(&seed, SLOTS), size = below(&seed, step % 3 ? 130 : 3000);
        size_t align = (size_t)1 << below(&seed, 9);
        int byte = (int)(i + SLOTS * (uintptr_t)number);
        CHECK(holds(live[i].start, byte, live[i].size));
        if (below(&seed, 3) == 0) {
            CHECK_OK((step % 2 ? larder_region_free : larder_region_free_checked)(region, live[i].start));
            live[i].start = NULL, live[i].size = 0;
            continue;
        }
        void *block = larder_region_realloc(region, live[i].start, size, align);
        CHECK(block && (uintptr_t)block % align == 0 && larder_region_contains(region, block));
        CHECK(holds(block, byte, size < live[i].size ? size : live[i].size));
        CHECK(larder_region_usable_size(region, block) >= size);
        live[i].start = memset(block, byte, size), live[i].size = size;
        if (step % 500 == 0) CHECK_OK(larder_region_check(region));
    }
    for (int i = 0; i < SLOTS; i++) CHECK_OK(larder_region_free(region, live[i].start));
    return NULL;
}

static void threads(void) {
    CHECK((region = larder_region_create(memory, sizeof memory, NULL)));
    pthread_t workers[3];
    for (uintptr_t i = 0; i < 3; i++) CHECK(!pthread_create(&workers[i], NULL, shadow, (void *)(i + 1)));
    for (int i = 0; i < 3; i++) CHECK(!pthread_join(workers[i], NULL));
    larder_pool_figures figures = LARDER_INIT(larder_pool_figures);
    CHECK_OK(larder_region_collect(region));
    CHECK_OK(larder_region_stats(region, &figures));
    CHECK(figures.used == 0 && figures.peak > 0 && figures.largest_free > 1000000);
    REFUSED(larder_region_publish(region), LARDER_INVALID_ARGUMENT, "no name");
    CHECK_OK(larder_region_destroy(region));
}

static void layout_and_checks(void) {
    larder_region_pool pools[] = {{16, 1}, {96, 4}};
    larder_region_options options = LARDER_INIT(larder_region_options);
    options.name = "Console", options.pools = pools, options.pool_count = 2, options.checks_frees = 1;
    CHECK((region = larder_region_create(memory, 20000, &options)));
    char *pooled = larder_region_alloc(region, 10, 0), *spilled = larder_region_alloc(region, 10, 0);
    larder_region_block blocks[2] = {{0}};
    size_t count;
    CHECK_OK(larder_region_outstanding(region, blocks, 1, &count));
    CHECK(count == 2 && blocks[0].start == pooled && blocks[0].pool == 16 && !blocks[1].start);
    larder_pool_figures figures = LARDER_INIT(larder_pool_figures);
    CHECK_OK(larder_region_pool_stats(region, 16, &figures));
    CHECK(figures.overflows == 1);
    REFUSED(larder_region_pool_stats(region, 17, &figures), LARDER_INVALID_ARGUMENT, "17-byte");
    CHECK_OK(larder_region_publish(region));

    REFUSED(larder_region_free(region, &count), LARDER_INVALID_ARGUMENT, "outside");
    REFUSED(larder_region_free(region, spilled + 8), LARDER_INVALID_ARGUMENT, "not the start");
    CHECK_OK(larder_region_free(region, pooled));
    REFUSED(larder_region_free(region, pooled), LARDER_INVALID_ARGUMENT, "freed already");
    CHECK(!larder_region_realloc(region, pooled, 8, 0));
    CHECK_FAILURE(LARDER_INVALID_ARGUMENT, "no live block");

    CHECK(!larder_region_alloc(region, 30000, 0));
    CHECK_FAILURE(LARDER_OUT_OF_MEMORY, "the whole region is smaller");
    REFUSED(larder_region_add_block(region, memory + 100, 50000), LARDER_INVALID_ARGUMENT, "overlaps");
    REFUSED(larder_region_add_block(region, more + 100, 8), LARDER_INVALID_ARGUMENT, "bytes");
    CHECK_OK(larder_region_add_block(region, more + 100, sizeof more - 200));
    REFUSED(larder_region_add_block(region, more, sizeof more), LARDER_INVALID_ARGUMENT, "overlaps");
    for (size_t i = 2; i < 64; i++) CHECK_OK(larder_region_add_block(region, memory + i * 10000, 10000));
    for (size_t i = 64; i < 67; i++)
        REFUSED(larder_region_add_block(region, memory + i * 10000, 10000), LARDER_INVALID_ARGUMENT, "64");
    CHECK(larder_region_alloc(region, 30000, 0));

    CHECK(!larder_region_alloc(region, 8, 3));
    CHECK_FAILURE(LARDER_INVALID_ARGUMENT, "power of two");
    REFUSED(larder_region_stats(region, NULL), LARDER_INVALID_ARGUMENT, "null");
    REFUSED(larder_region_outstanding(region, NULL, 1, &count), LARDER_INVALID_ARGUMENT, "null");
    memset(spilled, 0xee, larder_region_usable_size(region, spilled) + 8);
    REFUSED(larder_region_check(region), LARDER_CORRUPT, "broken invariant");
    CHECK_OK(larder_region_destroy(region));
}

static void bad_set_ups(void) {
    CHECK(!larder_region_create(NULL, 1 << 20, NULL) && !larder_region_create(memory, 10, NULL));
    CHECK(!larder_region_create(memory, SIZE_MAX, NULL) && !larder_region_alloc(NULL, 1, 0));
    larder_region_options options = {0};
    CHECK(!larder_region_create(memory, sizeof memory, &options));
    CHECK_FAILURE(LARDER_INVALID_ARGUMENT, "LARDER_INIT");
    options = LARDER_INIT(larder_region_options);
    options.pools = &(larder_region_pool){16, 1}, options.pool_count = 65;
    CHECK(!larder_region_create(memory, sizeof memory, &options));
    CHECK_FAILURE(LARDER_INVALID_ARGUMENT, "65 pools");
    CHECK_OK(larder_region_destroy(NULL));
}

int main(void) {
    threads();
    layout_and_checks();
    bad_set_ups();
}
