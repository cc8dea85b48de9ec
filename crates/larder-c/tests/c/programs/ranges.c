// The range allocator over ordinary memory, against a shadow model, and its refusals.
#include "check.h"
#include "random.h"

static larder_ranges *ranges;
static struct { int chunks, attached, code; } device;

static unsigned char *at(uint64_t chunk, uint64_t offset) { return (unsigned char *)(uintptr_t)(chunk + offset); }

static int32_t create(void *context, uint64_t size, uint64_t *chunk) {
    CHECK(context == &device);
    REFUSED(larder_ranges_trim(ranges, NULL), LARDER_BUSY, "own callback");
    if (device.code) return device.code;
    device.chunks++;
    *chunk = (uintptr_t)malloc((size_t)size);
    return 0;
}

static void release(void *context, uint64_t chunk, uint64_t size) {
    CHECK(context == &device && size > 0);
    REFUSED(larder_ranges_destroy(ranges), LARDER_BUSY, "own callback");
    device.chunks--;
    free(at(chunk, 0));
}

static void *attach(void *context, uint64_t chunk, uint64_t offset, uint64_t size) {
    CHECK(context == &device && size > 0);
    device.attached++;
    return at(chunk, offset);
}

static void detach(void *context, void *data) {
    CHECK(context == &device && data);
    device.attached--;
}

static void moved(void *context, void **data, uint64_t chunk, uint64_t offset) {
    CHECK(context == &device);
    *data = at(chunk, offset);
}

static larder_range_backend backend(void) {
    larder_range_backend it = LARDER_INIT(larder_range_backend);
    it.context = &device, it.chunk_size = 8192;
    it.create_chunk = create, it.release_chunk = release;
    it.attach = attach, it.detach = detach, it.moved = moved;
    return it;
}

static size_t defragment(size_t ending, uint64_t fence) {
    const larder_range_move *moves;
    size_t count;
    CHECK_OK(larder_ranges_plan_moves(ranges, 20000, &moves, &count));
    for (size_t i = 0; i < count; i++)
        memcpy(at(moves[i].to_chunk, moves[i].to_offset), at(moves[i].from_chunk, moves[i].from_offset),
               (size_t)moves[i].size);
    if (count > 1) {
        REFUSED(larder_ranges_set_movable(ranges, moves[0].handle, false), LARDER_BUSY, "planned");
        if (ending == 0) CHECK_OK(larder_ranges_skip_move(ranges, moves[0].handle));
    }
    CHECK_OK(ending == 1   ? larder_ranges_cancel_moves(ranges)
             : ending == 2 ? larder_ranges_commit_moves_after(ranges, fence)
                           : larder_ranges_commit_moves(ranges));
    return count;
}

static void shadow(uint64_t seed, larder_ranges_options options, size_t largest) {
    enum { SLOTS = 200 };
    larder_range live[SLOTS] = {0}, now;
    larder_range_backend table = backend();
    CHECK((ranges = larder_ranges_create(&table, &options)));
    size_t moves = 0;
    for (uint64_t step = 0; step < 8000; step++) {
        size_t i = below(&seed, SLOTS);
        if (live[i].size) {
            CHECK_OK(larder_ranges_get(ranges, live[i].handle, &now));
            CHECK(now.data == at(now.chunk, now.offset) && holds(now.data, (int)i, (size_t)live[i].size));
            CHECK_OK(larder_ranges_find(ranges, now.chunk, now.offset, &now));
            CHECK(!memcmp(&now.handle, &live[i].handle, sizeof now.handle));
            CHECK_OK(step % 2 ? larder_ranges_free(ranges, now.handle)
                              : larder_ranges_free_after(ranges, now.handle, step + 5));
            REFUSED(larder_ranges_free(ranges, now.handle), LARDER_STALE, "freed");
            live[i].size = 0;
        } else {
            uint64_t size = 1 + below(&seed, largest), align = 1u << below(&seed, 9);
            CHECK_OK(larder_ranges_alloc(ranges, size, align, &live[i]));
            CHECK(live[i].size >= size && live[i].offset % align == 0);
            memset(live[i].data, (int)i, (size_t)live[i].size);
        }
        CHECK_OK(larder_ranges_retire(ranges, step, NULL));
        if (step % 100 == 0) moves += defragment(below(&seed, 4), step + 3);
        if (step % 100 == 0) CHECK_OK(larder_ranges_check(ranges));
    }
    CHECK(moves > 0);
    CHECK_OK(larder_ranges_publish(ranges));
    CHECK_OK(larder_ranges_destroy(ranges));
    CHECK(device.chunks == 0 && device.attached == 0);
}

static void fences_and_refusals(void) {
    larder_range_backend table = backend();
    CHECK((ranges = larder_ranges_create(&table, NULL)));
    larder_range range;
    device.code = -2;
    REFUSED(larder_ranges_alloc(ranges, 1, 0, &range), LARDER_OUT_OF_MEMORY, "returned -2");
    device.code = 0;
    REFUSED(larder_ranges_alloc(ranges, 0, 0, &range), LARDER_INVALID_ARGUMENT, "zero");
    REFUSED(larder_ranges_alloc(ranges, 1, 3, &range), LARDER_INVALID_ARGUMENT, "power of two");
    REFUSED(larder_ranges_alloc(ranges, 9000, 0, &range), LARDER_OUT_OF_MEMORY, "a chunk holds");
    REFUSED(larder_ranges_alloc(ranges, 1, 0, NULL), LARDER_INVALID_ARGUMENT, "null");
    REFUSED(larder_ranges_alloc(NULL, 1, 0, &range), LARDER_INVALID_ARGUMENT, "null");
    REFUSED(larder_ranges_free(ranges, (larder_range_handle){{0}}), LARDER_STALE, "null");
    REFUSED(larder_ranges_free(ranges, (larder_range_handle){{9, 9, ~0u}}), LARDER_STALE, "another");
    REFUSED(larder_region_check((larder_region *)ranges), LARDER_INVALID_ARGUMENT, "no live larder_region");

    size_t ended;
    uint64_t released;
    larder_pool_figures figures = LARDER_INIT(larder_pool_figures);
    CHECK_OK(larder_ranges_alloc(ranges, 100, 0, &range));
    CHECK_OK(larder_ranges_free_after(ranges, range.handle, 7));
    CHECK(!larder_ranges_retire(ranges, 6, &ended) && ended == 0);
    CHECK(!larder_ranges_stats(ranges, &figures) && figures.used == 112);
    CHECK(!larder_ranges_retire(ranges, 7, &ended) && ended == 1);
    CHECK(!larder_ranges_trim(ranges, &released) && released == 8192 && device.chunks == 0);
    CHECK_OK(larder_ranges_destroy(ranges));

    table.chunk_size = 100;
    CHECK(!larder_ranges_create(&table, NULL) && !larder_ranges_create(NULL, NULL));
    table = backend(), table.release_chunk = NULL;
    CHECK(!larder_ranges_create(&table, NULL));
    CHECK_FAILURE(LARDER_INVALID_ARGUMENT, "release_chunk");
}

static void planning_works_at_the_heaps_limit(void) {
    larder_range_backend table = backend();
    CHECK((ranges = larder_ranges_create(&table, NULL)));
    larder_range large, small, lone;
    CHECK(!larder_ranges_alloc(ranges, 7000, 0, &large) && !larder_ranges_alloc(ranges, 1000, 0, &small));
    CHECK(!larder_ranges_alloc(ranges, 500, 0, &lone) && !larder_ranges_free(ranges, large.handle));
    exhaust_heap();
    CHECK_OK(larder_ranges_find(ranges, lone.chunk, lone.offset, &lone));
    CHECK(defragment(1, 0) == 1);
    CHECK(!larder_ranges_create(&table, NULL) && larder_last_status() == LARDER_OUT_OF_MEMORY);
    CHECK(!larder_ranges_destroy(ranges) && !larder_ranges_destroy(NULL));
}

int main(void) {
    larder_ranges_options options = LARDER_INIT(larder_ranges_options);
    options.name = "Meshes";
    shadow(1, options, 1500);
    options.flags = LARDER_RANGES_TIERED | LARDER_RANGES_SET_KEPT_CHUNKS;
    shadow(2, options, 9000);
    options.tiers = (larder_range_tier[]){{256, 1024}, {2048, 8192}}, options.tier_count = 2;
    shadow(3, options, 3000);
    fences_and_refusals();
    planning_works_at_the_heaps_limit();
}
