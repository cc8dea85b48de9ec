// Bad arguments, exhaustion, reserves, and what the tracker shows.
#include "check.h"

static larder_pool_figures figures_of(larder_status (*stats)(larder_pool_figures *)) {
    larder_pool_figures figures = LARDER_INIT(larder_pool_figures);
    CHECK_OK(stats(&figures));
    return figures;
}

static larder_usage arenas_usage(void) {
    larder_usage usage = LARDER_INIT(larder_usage);
    CHECK_OK(larder_category_stats(larder_category_named("Arenas"), &usage));
    return usage;
}

static void refuses_bad_requests(void *(*allocate)(size_t, size_t)) {
    char *before = allocate(16, 16);
    CHECK(allocate(8, 24) == NULL);
    CHECK_FAILURE(LARDER_INVALID_ARGUMENT, "24 is no power of two");
    const size_t sizes[] = {SIZE_MAX, SIZE_MAX - 15, SIZE_MAX / 2 + 1, SIZE_MAX / 2 - 16};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        CHECK(allocate(sizes[i], 16) == NULL);
        CHECK_FAILURE(LARDER_OUT_OF_MEMORY, "too large");
    }
    CHECK(allocate(1, SIZE_MAX / 2 + 1) == NULL && larder_last_status() == LARDER_INVALID_ARGUMENT);
    CHECK(allocate(16, 0) == before - 16);
    void *empty = allocate(0, 1);
    CHECK(empty != NULL && allocate(0, 1) != empty);
}

static void marks_are_checked(void) {
    // Once within a block, and once with each mark in another.
    for (size_t size = 8; size < 1000000; size *= 10000) {
        larder_scratch_mark_t outer = larder_scratch_mark();
        char *kept = strcpy(larder_scratch_alloc(size, 1), "kept");
        larder_scratch_mark_t inner = larder_scratch_mark();
        CHECK(larder_scratch_alloc(size * 4, 1) != NULL);
        CHECK(larder_scratch_release(outer) == LARDER_STALE);
        CHECK_FAILURE(LARDER_STALE, "out of order");
        CHECK_OK(larder_scratch_release(inner));
        CHECK(larder_scratch_release(inner) == LARDER_STALE);
        CHECK_FAILURE(LARDER_STALE, "released already");
        CHECK(larder_scratch_unwind(inner) == LARDER_STALE);
        memset(larder_scratch_alloc(size, 1), 0, size);
        CHECK(strcmp(kept, "kept") == 0);
        CHECK_OK(larder_scratch_release(outer));
    }
    CHECK(larder_scratch_release((larder_scratch_mark_t){0, 0, 0}) == LARDER_STALE);
    CHECK_FAILURE(LARDER_STALE, "did not open it");
}

static void reserves_spare_the_heap(void) {
    CHECK_OK(larder_scratch_reserve(1 << 20));
    CHECK_OK(larder_frame_reserve(1 << 20));
    CHECK(larder_frame_reserve(SIZE_MAX) == LARDER_OUT_OF_MEMORY);
    larder_usage before = arenas_usage();
    CHECK(before.live_bytes >= 2 << 20);
    for (int frame = 0; frame < 3; frame++) {
        CHECK_OK(larder_frame_reset());
        larder_scratch_mark_t mark = larder_scratch_mark();
        for (int i = 0; i < 1024; i++) {
            CHECK(larder_scratch_alloc(1024, 16) != NULL && larder_frame_alloc(1024, 16) != NULL);
        }
        CHECK_OK(larder_scratch_release(mark));
    }
    CHECK_OK(larder_frame_reset());
    CHECK(arenas_usage().allocations == before.allocations);
    larder_pool_figures frame = figures_of(larder_frame_stats);
    CHECK(frame.used == 1 << 20 && frame.frame_overflows == 0);
    CHECK(figures_of(larder_scratch_stats).used >= 1 << 20);
    CHECK(larder_frame_alloc(4 << 20, 16) != NULL);
    CHECK_OK(larder_frame_reset());
    CHECK(figures_of(larder_frame_stats).frame_overflows == 1);
    CHECK(larder_frame_alloc(1024, 16) != NULL);
    CHECK_OK(larder_frame_reset());
    frame = figures_of(larder_frame_stats);
    CHECK(frame.largest_free >= 1 << 20 && frame.largest_free <= frame.capacity - frame.used);
}

static void exhaustion_changes_nothing(void) {
    larder_scratch_mark_t mark = larder_scratch_mark();
    char *before = larder_scratch_alloc(16, 16);
    uint64_t failures = figures_of(larder_scratch_stats).failures;
    larder_set_limit(64 << 20);
    CHECK(larder_scratch_alloc(100 << 20, 16) == NULL);
    CHECK_FAILURE(LARDER_OUT_OF_MEMORY, "C scratch cannot grow by 104857600 bytes");
    CHECK(figures_of(larder_scratch_stats).failures == failures + 1);
    CHECK(larder_scratch_alloc(16, 16) == before - 16);
    CHECK_OK(larder_scratch_release(mark));
}

static void growth_follows_the_job(void *(*allocate)(size_t, size_t), larder_status (*reserve)(size_t),
                                   larder_status (*stats)(larder_pool_figures *)) {
    uint64_t calls = 0;
    CHECK_OK(larder_scratch_trim());
    CHECK_OK(larder_frame_reset());
    CHECK_OK(larder_frame_trim());
    // Reserves that creep upward do not each add a block.
    for (size_t bytes = 1000; bytes <= 1 << 20; bytes += 1000) CHECK_OK(reserve(bytes));
    CHECK(figures_of(stats).capacity <= 5 << 20);
    // Nor does the same work need new ones, with large and strongly aligned requests in it.
    for (int round = 0; round < 4; round++) {
        larder_scratch_mark_t mark = larder_scratch_mark();
        for (size_t i = 0; i < 20000; i++) {
            CHECK(allocate(i % 200 ? i % 700 : 100 << 10, i % 30 ? 8 : 4096) != NULL);
        }
        CHECK_OK(larder_scratch_release(mark));
        CHECK_OK(larder_frame_reset());
        if (round == 1) calls = arenas_usage().allocations;
    }
    CHECK(arenas_usage().allocations == calls);
    CHECK_OK(larder_scratch_trim());
    CHECK_OK(larder_frame_trim());
}

typedef struct {
    void *(*allocate)(size_t, size_t);
    char *note;
} rescue;

// It makes the very arena grow that is waiting for it.
static bool allocate_and_lift_limit(void *context, size_t size, size_t align) {
    rescue *attempt = context;
    larder_set_limit(SIZE_MAX);
    attempt->note = strcpy(attempt->allocate(20 << 20, 1), "from the handler");
    return size > 0 && align > 0;
}

static void a_low_memory_handler_may_use(void *(*allocate)(size_t, size_t)) {
    rescue attempt = {allocate, NULL};
    larder_scratch_mark_t mark = larder_scratch_mark();
    larder_set_low_memory_handler(allocate_and_lift_limit, &attempt);
    larder_set_limit(1 << 20);
    char *block = allocate(30 << 20, 1);
    larder_set_low_memory_handler(NULL, NULL);
    CHECK(block != NULL && attempt.note != NULL);
    CHECK(block + (30 << 20) <= attempt.note || attempt.note + (20 << 20) <= block);
    CHECK(strcmp(attempt.note, "from the handler") == 0);
    CHECK_OK(larder_scratch_release(mark));
}

static bool try_to_free_arena(void *arena, size_t size, size_t align) {
    CHECK(larder_arena_trim(arena, 0) == LARDER_BUSY && larder_arena_reset(arena) == LARDER_BUSY);
    CHECK(larder_arena_destroy(arena) == LARDER_BUSY);
    CHECK(larder_arena_alloc(arena, 1, 1) != NULL);
    larder_set_limit(SIZE_MAX);
    return size > 0 && align > 0;
}

static void a_low_memory_handler_cannot_free_the_growing_arena(void) {
    larder_arena *arena = larder_arena_create(NULL);
    CHECK(larder_arena_alloc(arena, 1, 1) != NULL);
    larder_set_low_memory_handler(try_to_free_arena, arena);
    larder_set_limit(1 << 20);
    CHECK(larder_arena_alloc(arena, 30 << 20, 1) != NULL);
    CHECK_FAILURE(LARDER_BUSY, "another call");
    larder_set_low_memory_handler(NULL, NULL);
    CHECK_OK(larder_arena_destroy(arena));
}

static void arenas_check_their_arguments(void) {
    larder_pool_figures figures = LARDER_INIT(larder_pool_figures);
    larder_arena_mark_t none = larder_arena_mark(NULL);
    CHECK(none.arena == 0 && larder_arena_alloc(NULL, 1, 1) == NULL);
    CHECK_FAILURE(LARDER_INVALID_ARGUMENT, "`larder_arena` is null");
    const larder_status refusals[] = {
        larder_arena_restore(NULL, none), larder_arena_reset(NULL),
        larder_arena_reserve(NULL, 1),    larder_arena_trim(NULL, 0),
        larder_arena_check(NULL),         larder_arena_stats(NULL, &figures),
        larder_arena_publish(NULL),       larder_arena_destroy((larder_arena *)&figures),
        larder_scratch_stats(NULL),       larder_frame_stats(NULL)};
    for (size_t i = 0; i < sizeof refusals / sizeof *refusals; i++) {
        CHECK(refusals[i] == LARDER_INVALID_ARGUMENT);
    }
    CHECK_OK(larder_arena_destroy(NULL));
    CHECK(larder_arena_create_linear(&figures, SIZE_MAX, NULL) == NULL);
    CHECK(larder_arena_create_linear(NULL, SIZE_MAX, NULL) == NULL);
    larder_arena_options options = LARDER_INIT(larder_arena_options);
    options.oversized = 3;
    CHECK(larder_arena_create(&options) == NULL);
    CHECK_FAILURE(LARDER_INVALID_ARGUMENT, "no policy");

    uint64_t live = arenas_usage().live_bytes;
    larder_arena *linear = larder_arena_create_linear(NULL, 100, NULL);
    larder_arena *blocks = larder_arena_create(NULL);
    CHECK(larder_arena_alloc(linear, 60, 1) != NULL && larder_arena_alloc(linear, 41, 1) == NULL);
    CHECK_FAILURE(LARDER_OUT_OF_MEMORY, "40 bytes left");
    CHECK(larder_arena_reserve(linear, 41) == LARDER_OUT_OF_MEMORY);
    CHECK_OK(larder_arena_reserve(linear, 40));
    CHECK_OK(larder_arena_reserve(blocks, 200000));
    CHECK(arenas_usage().live_bytes >= live + 200000);
    larder_arena_mark_t mark = larder_arena_mark(linear);
    CHECK(larder_arena_restore(blocks, mark) == LARDER_STALE);
    CHECK_FAILURE(LARDER_STALE, "another arena");
    CHECK_OK(larder_arena_reset(linear));
    CHECK(larder_arena_restore(linear, mark) == LARDER_STALE);
    CHECK(larder_arena_publish(blocks) == LARDER_INVALID_ARGUMENT);
    CHECK_OK(larder_arena_destroy(linear));
    CHECK_OK(larder_arena_destroy(blocks));
    CHECK(arenas_usage().live_bytes == live);
}

typedef struct {
    const char *name;
    larder_pool_figures figures;
} wanted_pool;

static bool copy_if_named(void *context, const larder_pool_snapshot *pool) {
    wanted_pool *wanted = context;
    if (strcmp(pool->name, wanted->name) == 0) wanted->figures = *pool->figures;
    return true;
}

static larder_pool_figures shown(const char *name) {
    wanted_pool wanted = {name, LARDER_INIT(larder_pool_figures)};
    CHECK_OK(larder_list_pools(copy_if_named, &wanted));
    return wanted.figures;
}

static void pools_are_shown(void) {
    CHECK(shown("C frame").used == figures_of(larder_frame_stats).used);
    CHECK(shown("C frame").used == 1024 && shown("C scratch").peak >= 1 << 20);
    CHECK(shown("C scratch").capacity == figures_of(larder_scratch_stats).capacity);
    larder_arena_options options = LARDER_INIT(larder_arena_options);
    options.name = "Level";
    larder_arena *level = larder_arena_create_linear(NULL, 4096, &options);
    CHECK(larder_arena_alloc(level, 1000, 1) != NULL);
    CHECK_OK(larder_arena_publish(level));
    CHECK(shown("Level").capacity == 4096 && shown("Level").used == 1000);
    CHECK_OK(larder_arena_destroy(level));
    CHECK(shown("Level").capacity == 0);
}

int main(void) {
    CHECK_OK(larder_set_level(LARDER_LEVEL_CATEGORIES));
    CHECK(larder_thread_cursors(LARDER_ABI_VERSION + (1 << 16)) == NULL);
    CHECK_FAILURE(LARDER_ABI_MISMATCH, "ABI 2.");
    refuses_bad_requests(larder_scratch_alloc);
    refuses_bad_requests(larder_frame_alloc);
    marks_are_checked();
    reserves_spare_the_heap();
    arenas_check_their_arguments();
    pools_are_shown();
    growth_follows_the_job(larder_scratch_alloc, larder_scratch_reserve, larder_scratch_stats);
    growth_follows_the_job(larder_frame_alloc, larder_frame_reserve, larder_frame_stats);
    exhaustion_changes_nothing();
    a_low_memory_handler_may_use(larder_scratch_alloc);
    a_low_memory_handler_may_use(larder_frame_alloc);
    a_low_memory_handler_cannot_free_the_growing_arena();
}
