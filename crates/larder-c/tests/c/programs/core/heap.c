// The heap's edges: bad arguments, exhaustion, and the calls on the heap as a whole.
#include "cases.h"

static void null_and_zero(void) {
    larder_free(NULL);
    larder_free_sized(NULL, 8, 0);
    larder_free_in(NULL, NULL);
    CHECK(larder_usable_size(NULL) == 0 && !larder_heap_contains(NULL));

    void *first = larder_alloc(0), *second = larder_realloc(larder_alloc(500), 0);
    CHECK(first && second && first != second && !larder_heap_contains(&first));
    CHECK_OK(larder_free_and_null(&first));
    CHECK(first == NULL);
    CHECK_OK(larder_free_and_null(&first));
    CHECK(larder_last_status() == LARDER_OK && *larder_last_message() == 0);
}

static void nulling_a_pointer_inside_its_block_leaves_the_free_list_whole(void) {
    void *neighbour = larder_alloc(32), **self = larder_alloc(32);
    larder_free(neighbour);
    *self = self;
    CHECK_OK(larder_free_and_null(self));
    CHECK(larder_alloc(32) == self && larder_alloc(32) == neighbour);
}

static void bad_arguments(void) {
    char *block = strcpy(larder_alloc(8), "kept");
    const larder_status invalid = LARDER_INVALID_ARGUMENT, too_large = LARDER_OUT_OF_MEMORY;
    FAILS(larder_alloc_aligned(8, 24), NULL, invalid, "the alignment 24 is no power of two");
    FAILS(larder_alloc_zeroed(8, 3), NULL, invalid, "the alignment 3 is");
    FAILS(larder_realloc_aligned(block, 8, 6), NULL, invalid, "the alignment 6 is");
    FAILS(larder_alloc_aligned(8, 2048 * MIB), NULL, invalid, "the largest alignment is");
    FAILS(larder_alloc_aligned(8, SIZE_MAX / 2 + 1), NULL, invalid, "the largest alignment is");
    FAILS(larder_malloc_in(NULL, 8), NULL, invalid, "`name` is null");
    FAILS(larder_calloc_in(NULL, 1, 8), NULL, invalid, "`name` is null");
    FAILS(larder_realloc_in(NULL, block, 800), NULL, invalid, "`name` is null");
    INVALID(larder_free_and_null(NULL), "`address_of_pointer` is null");
    INVALID(larder_heap_stats(NULL), "`figures` is null");

    const size_t sizes[] = {SIZE_MAX, SIZE_MAX - 15, TOO_MUCH, SIZE_MAX / 2, SIZE_MAX / 2 - 64};
    for (size_t index = 0; index < COUNT(sizes) && sizes[index] >= TOO_MUCH; index++) {
        FAILS(larder_alloc(sizes[index]), NULL, too_large, "cannot allocate");
        FAILS(larder_alloc_zeroed(sizes[index], 4096), NULL, too_large, "cannot allocate");
        FAILS(larder_realloc(block, sizes[index]), NULL, too_large, "cannot allocate");
        FAILS(larder_reserve(sizes[index]), too_large, too_large, "cannot allocate");
    }
    FAILS(larder_calloc_in("Big", SIZE_MAX / 2 + 2, 2), NULL, too_large, "the size overflows");
    FAILS(larder_zlib_alloc(NULL, ~0u, ~0u), NULL, too_large, "too large");
    CHECK(!strcmp(block, "kept") && larder_current_category() == LARDER_CATEGORY_NONE);
    CHECK_OK(larder_heap_check());
}

static void *fail_another_way(void *unused) {
    CHECK(larder_last_status() == LARDER_OK);
    INVALID(larder_heap_stats(NULL), "`figures` is null");
    return unused;
}

static void a_failure_is_its_threads_and_outlasts_successes(void) {
    CHECK(larder_alloc_aligned(8, 24) == NULL);
    on_a_new_thread(fail_another_way, NULL);
    CHECK_OK(larder_warm_thread());
    CHECK_FAILURE(LARDER_INVALID_ARGUMENT, "alignment 24");
}

static void struct_sizes(void) {
    struct {
        larder_heap_figures known;
        uint64_t later[2];
    } newer = {.known.struct_size = sizeof newer, .later = {7, 8}};
    CHECK(larder_alloc(8) != NULL);
    CHECK_OK(larder_heap_stats(&newer.known));
    CHECK(newer.known.struct_size == sizeof newer && newer.known.committed > 0);
    CHECK(newer.later[0] == 7 && newer.later[1] == 8);

    const size_t never_released[] = {0, sizeof(size_t), sizeof newer.known - 8, SIZE_MAX};
    for (size_t index = 0; index < COUNT(never_released); index++) {
        larder_heap_figures figures = {.struct_size = never_released[index]};
        INVALID(larder_heap_stats(&figures), "set it with LARDER_INIT");
        CHECK(figures.mapped == 0);
    }
}

static void huge_blocks_and_trimming(void) {
    char *huge = larder_alloc_aligned(100 * MIB, 64 * MIB);
    CHECK(huge && (uintptr_t)huge % (64 * MIB) == 0 && heap_figures().huge_bytes >= 100 * MIB);
    huge[100 * MIB - 1] = 5;
    huge = larder_realloc_aligned(huge, 200 * MIB, 64 * MIB);
    CHECK(huge && (uintptr_t)huge % (64 * MIB) == 0 && huge[100 * MIB - 1] == 5);
    larder_free_sized(huge, 200 * MIB, 64 * MIB);

    larder_free(memset(larder_alloc(8 * MIB), 1, 8 * MIB));
    larder_heap_figures before = heap_figures();
    size_t trimmed = larder_trim();
    larder_heap_figures after = heap_figures();
    CHECK(before.cached >= 8 * MIB && trimmed >= 8 * MIB && after.committed < 2 * MIB);
    CHECK(after.huge_bytes == 0 && after.peak_committed >= 200 * MIB);
    CHECK(after.mapped == after.total_mapped - after.total_unmapped);
    CHECK(after.peak_mapped > after.mapped);
}

static void reserving(void) {
    CHECK_OK(larder_reserve(8 * MIB));
    larder_trim();
    CHECK(heap_figures().reserved >= 8 * MIB && heap_figures().committed >= 8 * MIB);
    CHECK_OK(larder_reserve(0));
    larder_trim();
    CHECK(heap_figures().reserved == 0 && heap_figures().committed < 2 * MIB);
}

static void *warm_up(void *unused) {
    uint64_t threads = heap_figures().threads;
    CHECK(!larder_is_thread_warm());
    CHECK_OK(larder_warm_thread());
    CHECK(larder_is_thread_warm() && heap_figures().threads == threads + 1);
    return unused;
}

#ifdef __linux__
// Whether the kernel has been asked for huge pages in the mapping that holds this address.
static bool wants_huge_pages(const void *address) {
    FILE *maps = fopen("/proc/self/smaps", "r");
    char line[512];
    bool is_inside = false, wants = false;
    while (fgets(line, sizeof line, maps)) {
        size_t start, end;
        if (sscanf(line, "%zx-%zx ", &start, &end) == 2)
            is_inside = start <= (size_t)address && (size_t)address < end;
        wants |= is_inside && strstr(line, "VmFlags:") && strstr(line, " hg");
    }
    fclose(maps);
    return wants;
}

static void forbidding_huge_pages(void) {
    larder_allow_huge_pages(false);
    CHECK_OK(larder_reserve(16 * MIB));
    CHECK(!wants_huge_pages((char *)larder_alloc(8 * MIB) + 4 * MIB));
}
#endif

// Takes all that the limit leaves, in blocks of every class, and returns them as a list.
static void *exhaust(void) {
    void *list = NULL, **block;
    for (size_t size = MIB; size >= 16; size -= size > 256 ? size / 16 : 8)
        while ((block = larder_alloc(size))) {
            *block = list;
            list = block;
        }
    return list;
}

static void the_limit(larder_level level) {
    CHECK_OK(larder_set_level(level));
    char *kept = strcpy(larder_alloc(8), "kept");
    larder_set_limit(8 * MIB);
    void **list = exhaust();
    uint64_t failures = heap_figures().failures;
    FAILS(larder_alloc(MIB), NULL, LARDER_OUT_OF_MEMORY, "1048576 bytes aligned to 16: the heap's");
    FAILS(larder_realloc(kept, MIB), NULL, LARDER_OUT_OF_MEMORY, "limit leaves");
    FAILS(larder_lua_alloc(NULL, kept, 8, MIB), NULL, LARDER_OUT_OF_MEMORY, "limit leaves");
    FAILS(larder_reserve(32 * MIB), LARDER_OUT_OF_MEMORY, LARDER_OUT_OF_MEMORY, "limit leaves");
    CHECK(heap_figures().failures == failures + 4 && heap_figures().peak_committed <= 8 * MIB);
    CHECK(!strcmp(kept, "kept"));
    while (list) {
        void *next = *list;
        larder_free(list);
        list = next;
    }
    CHECK(larder_alloc(4 * MIB) && !larder_alloc(32 * MIB));
    larder_set_limit(SIZE_MAX);
    CHECK(larder_alloc(32 * MIB) != NULL);
    CHECK_OK(larder_heap_check());
}

static bool count_pool(void *count, const larder_pool_snapshot *pool) {
    *(int *)count += pool->run_count == 1;
    return true;
}

static void the_tracker_works_at_the_limit(larder_level level) {
    CHECK_OK(larder_set_level(level));
    larder_set_limit(4 * MIB);
    CHECK(exhaust() != NULL);

    CHECK(!strcmp(larder_category_name(larder_category_named("Late")), "Late"));
    CHECK(larder_category_count() == 3 && larder_category_name(200) == NULL);
    larder_pool *pool = larder_pool_create("Late");
    CHECK_OK(larder_pool_publish_map(pool, &(larder_run){0, 8, LARDER_RUN_USED}, 1));
    int pools = 0;
    CHECK_OK(larder_list_pools(count_pool, &pools));
    CHECK(pools == 1);
    CHECK_OK(larder_capture_save("limit.larder"));
    CHECK_OK(larder_capture_finish(larder_capture_start("limit.larder")));
    CHECK_OK(larder_pool_destroy(pool));
    CHECK(larder_current_level() == level && larder_alloc(MIB) == NULL);
}

static void a_limit_of_zero_aborts_nothing(void) {
    larder_set_limit(0);
    FAILS(larder_warm_thread(), LARDER_OUT_OF_MEMORY, LARDER_OUT_OF_MEMORY, "limit leaves 0");
    FAILS(larder_alloc(1), NULL, LARDER_OUT_OF_MEMORY, "limit leaves 0");

    // The host's copy borrows a heap for the tracker's work, which a guest cannot.
    larder_check_abi(0);
    larder_capture *capture = larder_capture_start("early.larder");
    if (capture) CHECK_OK(larder_capture_finish(capture));
    else CHECK_FAILURE(LARDER_OUT_OF_MEMORY, "limit leaves 0");
    larder_set_limit(SIZE_MAX);
    CHECK(larder_alloc(1) != NULL);
}

typedef struct {
    void *cache;
    int calls;
    bool retries;
} Pressure;

static bool drop_cache(void *context, size_t size, size_t align) {
    Pressure *pressure = context;
    pressure->calls++;
    CHECK(size == 10 * MIB && align == 64);
    CHECK(larder_alloc(100 * MIB) == NULL);
    CHECK_OK(larder_free_and_null(&pressure->cache));
    return pressure->retries;
}

static void the_low_memory_handler(void) {
    Pressure pressure = {larder_alloc(10 * MIB), 0, true};
    larder_set_limit(16 * MIB);
    larder_set_low_memory_handler(drop_cache, &pressure);
    CHECK(larder_alloc_aligned(10 * MIB, 64) && pressure.calls == 1 && !pressure.cache);
    CHECK(!larder_alloc_aligned(10 * MIB, 64) && pressure.calls == 1 + 256);
    pressure = (Pressure){NULL, 0, false};
    FAILS(larder_alloc_aligned(10 * MIB, 64), NULL, LARDER_OUT_OF_MEMORY, "10485760 bytes");
    larder_set_low_memory_handler(NULL, NULL);
    CHECK(!larder_alloc_aligned(10 * MIB, 64) && pressure.calls == 1);
}

int main(void) {
    RUN(null_and_zero());
    RUN(nulling_a_pointer_inside_its_block_leaves_the_free_list_whole());
    RUN(bad_arguments());
    RUN(a_failure_is_its_threads_and_outlasts_successes());
    RUN(struct_sizes());
    RUN(huge_blocks_and_trimming());
    RUN(reserving());
    RUN(on_a_new_thread(warm_up, NULL));
#ifdef __linux__
    RUN(forbidding_huge_pages());
#endif
    RUN(the_limit(LARDER_LEVEL_OFF));
    RUN(the_limit(LARDER_LEVEL_FULL));
    RUN(the_tracker_works_at_the_limit(LARDER_LEVEL_OFF));
    RUN(the_tracker_works_at_the_limit(LARDER_LEVEL_FULL));
    RUN(a_limit_of_zero_aborts_nothing());
    RUN(the_low_memory_handler());
    return 0;
}
