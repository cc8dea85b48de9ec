// Random calls of the heap against a model of each block's contents, size and category.
#include "cases.h"

enum { SLOTS = 200, STEPS = 6000, THREADS = 3 };

static const char *const NAMES[] = {"(none)", "Audio", "Physics", "Meshes"};

typedef struct {
    unsigned char *start;
    size_t size, align, category;
    unsigned char fill;
} Block;

typedef struct {
    uint64_t seed;
    Block blocks[SLOTS];
} Model;

static size_t below(Model *model, size_t limit) {
    model->seed = model->seed * 6364136223846793005u + 1442695040888963407u;
    return (size_t)(model->seed >> 33) % limit;
}

static size_t any_size(Model *model) {
    static const size_t limits[] = {1, 17, 17, 300, 300, 300, 5000, 70 * KIB, 300 * KIB};
    return below(model, limits[below(model, COUNT(limits))]);
}

static size_t any_align(Model *model) {
    return below(model, 2) ? 0 : (size_t)1 << below(model, 18);
}

static bool holds(const unsigned char *start, size_t size, unsigned char fill) {
    return size == 0 || (start[0] == fill && memcmp(start, start + 1, size - 1) == 0);
}

// Filling all the usable bytes makes any overlap show in a neighbour.
static void take(Model *model, Block *block, void *start, size_t size, size_t align) {
    CHECK(start && (uintptr_t)start % (align > 16 ? align : 16) == 0);
    CHECK(larder_usable_size(start) >= size && larder_heap_contains(start));
    *block = (Block){start, size, align, block->category, (unsigned char)(1 + below(model, 255))};
    memset(start, block->fill, larder_usable_size(start));
}

static void allocate(Model *model, Block *block) {
    size_t size = any_size(model), align = any_align(model), call = below(model, 8);
    block->category = below(model, COUNT(NAMES));
    const char *name = NAMES[block->category];
    bool takes_name = call >= 5, takes_align = call < 3, is_zeroed = call == 0 || call == 5;
    larder_category outer = larder_scope_enter(larder_category_named(takes_name ? "Outer" : name));
    void *start = call == 0   ? larder_alloc_zeroed(size, align)
                  : call == 1 ? larder_alloc_aligned(size, align)
                  : call == 2 ? larder_realloc_aligned(NULL, size, align)
                  : call == 3 ? larder_alloc(size)
                  : call == 4 ? larder_realloc(NULL, size)
                  : call == 5 ? larder_calloc_in(name, size, 1)
                  : call == 6 ? larder_malloc_in(name, size)
                              : larder_realloc_in(name, NULL, size);
    larder_scope_leave(outer);
    CHECK(start && (!is_zeroed || holds(start, size, 0)));
    take(model, block, start, size, takes_align ? align : 0);
}

static void resize(Model *model, Block *block) {
    size_t size = any_size(model), call = below(model, 3), align = call ? 0 : any_align(model);
    void *start = call == 0   ? larder_realloc_aligned(block->start, size, align)
                  : call == 1 ? larder_realloc(block->start, size)
                              : larder_realloc_in("Outer", block->start, size);
    CHECK(start && holds(start, size < block->size ? size : block->size, block->fill));
    take(model, block, start, size, align);
}

static void release(Model *model, Block *block) {
    switch (below(model, 4)) {
    case 0:
        CHECK_OK(larder_free_and_null(&block->start));
        return;
    case 1:
        larder_free(block->start);
        break;
    case 2:
        larder_free_sized(block->start, block->size, block->align);
        break;
    default:
        larder_free_in("Outer", block->start);
    }
    block->start = NULL;
}

static void *play(void *argument) {
    Model *model = argument;
    for (int step = 0; step < STEPS; step++) {
        Block *block = &model->blocks[below(model, SLOTS)];
        if (!block->start) {
            allocate(model, block);
            continue;
        }
        CHECK(holds(block->start, larder_usable_size(block->start), block->fill));
        size_t action = below(model, 100);
        if (action < 50) release(model, block);
        else if (action < 95) resize(model, block);
        else if (action < 99) CHECK(larder_realloc(block->start, TOO_MUCH) == NULL);
        else larder_trim();
    }
    return NULL;
}

static void compare_with_tracker(const Model *models, larder_level level) {
    for (size_t category = 1; category < COUNT(NAMES); category++) {
        uint64_t blocks = 0, usable = 0, requested = 0;
        for (int index = 0; index < THREADS * SLOTS; index++) {
            const Block *block = &models[index / SLOTS].blocks[index % SLOTS];
            if (!block->start || block->category != category || level == LARDER_LEVEL_OFF) continue;
            blocks++;
            usable += larder_usable_size(block->start);
            requested += level == LARDER_LEVEL_FULL ? block->size : 0;
        }
        larder_usage usage = usage_of(NAMES[category]);
        CHECK(usage.live_blocks == blocks && usage.live_bytes == usable);
        CHECK(usage.requested_bytes == requested && usage.allocations - usage.frees == blocks);
    }
    CHECK(usage_of("Outer").allocations == 0);
}

static void run(larder_level level) {
    static Model models[THREADS];
    CHECK_OK(larder_set_level(level));
    for (int index = 0; index < THREADS; index++) models[index].seed = level * THREADS + index;

    // Each round's threads are new, so they inherit blocks from threads that have ended.
    for (int round = 0; round < 2; round++) {
        pthread_t threads[THREADS];
        for (int index = 0; index < THREADS; index++)
            CHECK(pthread_create(&threads[index], NULL, play, &models[index]) == 0);
        for (int index = 0; index < THREADS; index++) pthread_join(threads[index], NULL);
        CHECK_OK(larder_heap_check());
        compare_with_tracker(models, level);
    }
    for (int index = 0; index < THREADS * SLOTS; index++)
        release(models, &models[index / SLOTS].blocks[index % SLOTS]);
    compare_with_tracker(models, level);
    CHECK(total_usage().live_blocks == 0 && tracker_figures().faults == 0);
}

int main(void) {
    RUN(run(LARDER_LEVEL_OFF));
    RUN(run(LARDER_LEVEL_CATEGORIES));
    RUN(run(LARDER_LEVEL_SAMPLED));
    RUN(run(LARDER_LEVEL_FULL));
    return 0;
}
