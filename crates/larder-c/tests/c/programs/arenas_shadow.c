// Seeded work on each kind of arena. Every live block keeps a pattern of its own.
#include "check.h"

enum { STEPS = 30000, MOST_BLOCKS = 400, MOST_MARKS = 12 };

static uint64_t seed;

static size_t below(size_t bound) {
    seed = seed * 6364136223846793005u + 1442695040888963407u;
    return (size_t)(seed >> 33) % bound;
}

typedef struct {
    unsigned char *start;
    size_t size;
    unsigned char pattern;
} block;

typedef struct {
    block blocks[MOST_BLOCKS];
    size_t count;
} shadow;

static size_t any_size(void) { return below(100) == 0 ? below(60000) : below(below(4) ? 64 : 2000); }
static size_t any_align(void) { return below(8) == 0 ? 0 : (size_t)1 << below(below(20) ? 6 : 14); }

static void add(shadow *live, unsigned char *start, size_t size, size_t align) {
    CHECK(start != NULL && (uintptr_t)start % (align ? align : LARDER_DEFAULT_ALIGN) == 0);
    for (size_t i = 0; i < live->count; i++) {
        const block *other = &live->blocks[i];
        CHECK(start != other->start);
        CHECK(start + size <= other->start || other->start + other->size <= start);
    }
    block *added = &live->blocks[live->count++];
    *added = (block){start, size, (unsigned char)below(256)};
    memset(start, added->pattern, size);
}

static void drop_to(shadow *live, size_t count) {
    while (live->count > count) {
        const block *last = &live->blocks[--live->count];
        CHECK(last->size == 0 || (last->start[0] == last->pattern &&
                                  memcmp(last->start, last->start + 1, last->size - 1) == 0));
    }
}

static uint64_t bytes_in(const shadow *live) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < live->count; i++) bytes += live->blocks[i].size;
    return bytes;
}

static void scratch_and_frame(int steps, bool misuses) {
    static shadow scratch, frame;
    larder_scratch_mark_t marks[MOST_MARKS], released = {0, 0, 0};
    size_t counts[MOST_MARKS], depth = 0;
    larder_pool_figures figures = LARDER_INIT(larder_pool_figures);
    for (int step = 0; step < steps; step++) {
        size_t choice = below(100), size = any_size(), align = any_align();
        if (depth == 0 || (choice < 14 && depth < MOST_MARKS)) {
            counts[depth] = scratch.count;
            marks[depth++] = larder_scratch_mark();
        } else if (choice < 28 || scratch.count == MOST_BLOCKS) {
            drop_to(&scratch, counts[--depth]);
            CHECK_OK(larder_scratch_release(released = marks[depth]));
        } else if (choice == 28) {
            depth = below(depth);
            drop_to(&scratch, counts[depth]);
            CHECK_OK(larder_scratch_unwind(released = marks[depth]));
        } else if (choice == 29 && misuses) {
            CHECK(larder_scratch_release(released) == LARDER_STALE);
            CHECK(depth < 2 || larder_scratch_release(marks[below(depth - 1)]) == LARDER_STALE);
        } else if (choice == 30) {
            CHECK_OK(below(2) ? larder_scratch_trim() : larder_frame_trim());
        } else if (choice == 31) {
            CHECK_OK(below(2) ? larder_scratch_reserve(size * 4) : larder_frame_reserve(size * 4));
        } else if (choice == 32 || frame.count == MOST_BLOCKS) {
            uint64_t used = bytes_in(&frame);
            drop_to(&frame, 0);
            CHECK_OK(larder_frame_reset());
            CHECK_OK(larder_frame_stats(&figures));
            CHECK(used <= figures.used && figures.used <= figures.peak);
        } else if (choice < 55) {
            add(&frame, larder_frame_alloc(size, align), size, align);
        } else {
            add(&scratch, larder_scratch_alloc(size, align), size, align);
            CHECK_OK(larder_scratch_stats(&figures));
            CHECK(bytes_in(&scratch) <= figures.used && figures.capacity < (8u << 20));
        }
    }
    drop_to(&scratch, 0);
    drop_to(&frame, 0);
    CHECK(depth == 0 || larder_scratch_unwind(marks[0]) == LARDER_OK);
    CHECK_OK(larder_scratch_trim());
    CHECK_OK(larder_scratch_stats(&figures));
    CHECK(figures.capacity == 0 && figures.used == 0 && figures.failures == 0);
    CHECK_OK(larder_frame_reset());
    CHECK_OK(larder_frame_trim());
    CHECK_OK(larder_frame_stats(&figures));
    CHECK(figures.capacity == 0 && figures.failures == 0);
}

static void own_arena(larder_arena *arena, bool can_fill) {
    static shadow live;
    larder_arena_mark_t marks[MOST_MARKS];
    size_t counts[MOST_MARKS], depth = 0, refusals = 0;
    larder_pool_figures figures = LARDER_INIT(larder_pool_figures);
    for (int step = 0; step < STEPS / 4; step++) {
        size_t choice = below(100), size = any_size(), align = any_align();
        if (choice == 0 || live.count == MOST_BLOCKS) {
            drop_to(&live, depth = 0);
            CHECK_OK(larder_arena_reset(arena));
        } else if (choice < 10 && depth < MOST_MARKS) {
            counts[depth] = live.count;
            marks[depth++] = larder_arena_mark(arena);
        } else if (choice < 15 && depth > 0) {
            depth = below(depth);
            drop_to(&live, counts[depth]);
            CHECK_OK(larder_arena_restore(arena, marks[depth]));
        } else if (choice == 15) {
            CHECK_OK(larder_arena_trim(arena, size));
        } else {
            void *start = larder_arena_alloc(arena, size, align);
            if (start != NULL) {
                add(&live, start, size, align);
            } else {
                CHECK_FAILURE(LARDER_OUT_OF_MEMORY, "bytes left");
                refusals++;
            }
        }
        CHECK_OK(larder_arena_check(arena));
        CHECK_OK(larder_arena_stats(arena, &figures));
        CHECK(bytes_in(&live) <= figures.used && figures.used <= figures.capacity);
    }
    CHECK(figures.failures == refusals && (refusals > 0) == can_fill);
    drop_to(&live, 0);
    CHECK_OK(larder_arena_destroy(arena));
}

int main(void) {
    // The guard level would report each misuse, and is slow.
    bool is_guarded = getenv("LARDER_TRACK") != NULL;
    for (uint64_t round = 1; round <= 3; round++) {
        seed = round;
        scratch_and_frame(is_guarded ? STEPS / 10 : STEPS, !is_guarded);
    }
    static unsigned char buffer[30001];
    own_arena(larder_arena_create_linear(buffer + 1, sizeof buffer - 1, NULL), true);
    own_arena(larder_arena_create_linear(NULL, 30000, NULL), true);
    own_arena(larder_arena_create(NULL), false);
    larder_arena_options options = LARDER_INIT(larder_arena_options);
    options.block_size = 4096;
    options.oversized = LARDER_OVERSIZED_KEEP;
    own_arena(larder_arena_create(&options), false);
    options.limit = 40000;
    own_arena(larder_arena_create(&options), true);
    options.limit = 0;
    options.oversized = LARDER_OVERSIZED_REFUSE;
    own_arena(larder_arena_create(&options), true);
}
