// The zone and its owner pointers, against a shadow model, and its refusals.
#include "check.h"
#include "random.h"

static larder_zone *zone;
static uint64_t heard[8];

static void hear(void *context, const larder_zone_event *event) {
    ((uint64_t *)context)[event->kind]++;
    if (event->kind == LARDER_ZONE_PURGED) CHECK(event->from && !event->to);
    if (event->kind == LARDER_ZONE_MOVED) CHECK(event->from && event->to && event->from != event->to);
    REFUSED(larder_zone_free(zone, event->handle), LARDER_BUSY, "own callback");
}

static larder_zone_request asking(size_t size, uint32_t keep, uint32_t tag, void **owner) {
    larder_zone_request request = LARDER_INIT(larder_zone_request);
    request.size = size, request.keep = keep, request.tag = tag, request.owner = owner;
    return request;
}

// The owners lie in a block of the zone, as a classic lump cache's do, and that block moves too.
static void shadow(uint64_t seed) {
    enum { SLOTS = 80, TABLE_TAG = 900 };
    struct { larder_zone_handle handle; size_t size; uint32_t keep, tag; void *pinned; } live[SLOTS] = {0};
    CHECK((zone = larder_zone_create(40000, NULL)));
    memset(heard, 0, sizeof heard);
    CHECK_OK(larder_zone_set_callback(zone, hear, heard));
    void *table = NULL, *filler = NULL;
    larder_zone_request request = asking(15000, LARDER_KEEP_LOW, TABLE_TAG, &filler);
    CHECK_OK(larder_zone_alloc(zone, &request, NULL));
    request = asking(SLOTS * sizeof(void *), LARDER_KEEP_PERMANENT, TABLE_TAG, &table);
    CHECK_OK(larder_zone_alloc(zone, &request, NULL));
    void *first_table = memset(table, 0, request.size);
#define OWNER(i) ((void **)table)[i]
    for (int step = 0; step < 6000; step++) {
        size_t i = below(&seed, SLOTS), size = 1 + below(&seed, 2000), choice = below(&seed, 40);
        larder_zone_handle handle = live[i].handle;
        if (!OWNER(i)) {
            CHECK(!live[i].size || (live[i].keep != LARDER_KEEP_PERMANENT && !live[i].pinned));
            if (live[i].size) REFUSED(larder_zone_pin(zone, handle, NULL), LARDER_PURGED, "purged");
            request = asking(size, (uint32_t)below(&seed, 5), (uint32_t)below(&seed, 4), &OWNER(i));
            larder_status status = larder_zone_alloc(zone, &request, &live[i].handle);
            CHECK(status == LARDER_OK || (status == LARDER_OUT_OF_MEMORY && !OWNER(i)));
            if (status) continue;
            CHECK(!live[i].size || !memcmp(&handle, &live[i].handle, sizeof handle));
            live[i].size = size, live[i].keep = request.keep, live[i].tag = request.tag;
            memset(OWNER(i), (int)i, size);
            continue;
        }
        CHECK((uintptr_t)OWNER(i) % 16 == 0 && holds(OWNER(i), (int)i, live[i].size));
        if (live[i].pinned) {
            CHECK(live[i].pinned == OWNER(i));
            REFUSED(larder_zone_free(zone, handle), LARDER_BUSY, "pinned");
            CHECK_OK(larder_zone_unpin(zone, handle));
            live[i].pinned = NULL;
        } else if (choice < 4) {
            CHECK_OK(larder_zone_pin(zone, handle, &live[i].pinned));
        } else if (choice < 10) {
            CHECK(!larder_zone_free(zone, handle) && !OWNER(i));
            REFUSED(larder_zone_touch(zone, handle), LARDER_STALE, "freed");
            live[i].size = 0;
        } else if (choice < 18 && !larder_zone_resize(zone, handle, size)) {
            CHECK(holds(OWNER(i), (int)i, size < live[i].size ? size : live[i].size));
            CHECK(!larder_zone_size(zone, handle, &live[i].size) && live[i].size == size);
            memset(OWNER(i), (int)i, size);
        } else if (choice == 18) {
            size_t freed, skipped;
            CHECK_OK(larder_zone_free_tag(zone, LARDER_TAG_LEVEL, &freed, &skipped));
            for (size_t j = 0; j < SLOTS; j++) {
                if (!live[j].size || live[j].tag != LARDER_TAG_LEVEL) continue;
                CHECK(OWNER(j) == live[j].pinned);
                if (live[j].pinned) skipped--;
                else freed--, live[j].size = 0;
            }
            CHECK(freed == 0 && skipped == 0);
        } else if (choice == 19) {
            CHECK_OK(step % 2 ? larder_zone_compact(zone, NULL) : larder_zone_compact_step(zone, 1000, NULL));
            CHECK_OK(larder_zone_check(zone));
        } else if (choice == 20) {
            CHECK_OK(larder_zone_set_keep(zone, handle, live[i].keep = (uint32_t)below(&seed, 5)));
            CHECK_OK(larder_zone_set_tag(zone, handle, live[i].tag = (uint32_t)below(&seed, 4)));
        } else {
            CHECK_OK(choice < 25 ? larder_zone_end_frame(zone) : larder_zone_touch(zone, handle));
        }
    }
    larder_zone_figures usage = LARDER_INIT(larder_zone_figures);
    CHECK_OK(larder_zone_usage(zone, &usage));
    CHECK(table != first_table && usage.reloads > 0 && heard[LARDER_ZONE_SKIPPED] > 0);
    CHECK(usage.purges == heard[LARDER_ZONE_PURGED] && usage.moves == heard[LARDER_ZONE_MOVED]);
    CHECK_OK(larder_zone_destroy(zone));
}

static void owners(void) {
    static _Alignas(16) unsigned char memory[1024];
    larder_zone_options options = LARDER_INIT(larder_zone_options);
    options.name = "Assets", options.block = memory;
    CHECK((zone = larder_zone_create(sizeof memory, &options)));
    void *first = NULL, *second = NULL, *pinned = NULL;
    larder_zone_handle holder, block, found;
    larder_zone_request request = asking(256, LARDER_KEEP_PERMANENT, 7, &first);
    CHECK(!larder_zone_alloc(zone, &request, &holder) && first == memory);
    request = asking(256, LARDER_KEEP_NORMAL, 8, first), request.pinned = &pinned;
    CHECK(!larder_zone_alloc(zone, &request, &block) && *(void **)first == pinned);
    CHECK(!larder_zone_pin(zone, block, NULL) && !larder_zone_unpin(zone, block));
    REFUSED(larder_zone_resize(zone, block, 1), LARDER_BUSY, "pinned");
    CHECK_OK(larder_zone_unpin(zone, block));
    REFUSED(larder_zone_unpin(zone, block), LARDER_INVALID_ARGUMENT, "not pinned");

    // An owner ends with the block that it lies in, so the move does not write over these bytes.
    memset(pinned, 5, 256);
    CHECK(!larder_zone_free(zone, holder) && !first);
    larder_zone_compaction done = LARDER_INIT(larder_zone_compaction);
    CHECK(!larder_zone_compact_for(zone, 1000000, &done) && done.moved_bytes == 256 && done.is_done);
    CHECK(holds(memory, 5, 256));

    CHECK(!larder_zone_set_owner(zone, block, &first) && !larder_zone_set_owner(zone, block, &second));
    CHECK(!larder_zone_find(zone, &second, &found) && !memcmp(&found, &block, sizeof block));
    REFUSED(larder_zone_find(zone, &first, &found), LARDER_STALE, "no block");
    request = asking(1000, LARDER_KEEP_LOW, 8, NULL);
    REFUSED(larder_zone_refill(zone, block, &request), LARDER_INVALID_ARGUMENT, "not been purged");
    CHECK(!larder_zone_alloc(zone, &request, &holder) && first == memory && !second);
    CHECK(!larder_zone_refill(zone, block, &request) && second == memory);

    // A new block takes an owner over, so the old block's end leaves it alone.
    request = asking(16, LARDER_KEEP_PERMANENT, 9, &second);
    CHECK_OK(larder_zone_alloc(zone, &request, NULL));
    size_t count;
    CHECK(!larder_zone_retag(zone, 8, 10, &count) && count == 2);
    CHECK(!larder_zone_free_tag(zone, 10, &count, NULL) && count == 2 && second == memory + 1008);
    larder_pool_figures figures = LARDER_INIT(larder_pool_figures);
    CHECK(!larder_zone_stats(zone, &figures) && figures.used == 16 && !larder_zone_publish(zone));
}

static void refusals(void) {
    larder_zone_handle handle = {{0}};
    larder_zone_request request = asking(2000, 0, 0, NULL);
    REFUSED(larder_zone_alloc(zone, &request, &handle), LARDER_OUT_OF_MEMORY, "cannot make room");
    REFUSED(larder_zone_alloc(zone, &request, NULL), LARDER_INVALID_ARGUMENT, "no owner");
    REFUSED(larder_zone_alloc(zone, NULL, &handle), LARDER_INVALID_ARGUMENT, "null");
    REFUSED(larder_zone_alloc(NULL, &request, &handle), LARDER_INVALID_ARGUMENT, "null");
    request = asking(SIZE_MAX, 0, 0, NULL);
    REFUSED(larder_zone_alloc(zone, &request, &handle), LARDER_OUT_OF_MEMORY, "cannot make room");
    request = asking(1, 5, 0, NULL);
    REFUSED(larder_zone_alloc(zone, &request, &handle), LARDER_INVALID_ARGUMENT, "level");
    request = asking(1, 0, 65536, NULL);
    REFUSED(larder_zone_alloc(zone, &request, &handle), LARDER_INVALID_ARGUMENT, "tag");
    REFUSED(larder_zone_pin(zone, handle, NULL), LARDER_STALE, "null");
    REFUSED(larder_zone_unpin(zone, (larder_zone_handle){{9, 9, ~0u}}), LARDER_STALE, "another");
    REFUSED(larder_zone_compact(zone, &(larder_zone_compaction){0}), LARDER_INVALID_ARGUMENT, "LARDER_INIT");
    CHECK(!larder_zone_create(SIZE_MAX, NULL));
    CHECK_OK(larder_zone_destroy(zone));
}

static void the_heaps_limit_aborts_nothing(void) {
    enum { BLOCKS = 40 };
    CHECK((zone = larder_zone_create(4096, NULL)));
    larder_zone_handle first, table, blocks[BLOCKS];
    void **owners;
    larder_zone_request request = asking(16, LARDER_KEEP_PERMANENT, 1, NULL);
    CHECK_OK(larder_zone_alloc(zone, &request, &first));
    for (int i = 0; i < BLOCKS; i++) CHECK_OK(larder_zone_alloc(zone, &request, &blocks[i]));
    request = asking(BLOCKS * sizeof *owners, LARDER_KEEP_PERMANENT, 2, NULL);
    CHECK_OK(larder_zone_alloc(zone, &request, &table));

    exhaust_heap();
    CHECK_OK(larder_zone_set_owner(zone, table, (void **)&owners));
    for (int i = 0; i < BLOCKS; i++) CHECK_OK(larder_zone_set_owner(zone, blocks[i], &owners[i]));
    CHECK_OK(larder_zone_pin(zone, first, NULL));
    CHECK_OK(larder_zone_free_tag(zone, 1, NULL, NULL));
    CHECK(!owners[0] && !owners[BLOCKS - 1]);
    CHECK(!larder_zone_create(64, NULL) && larder_last_status() == LARDER_OUT_OF_MEMORY);
    CHECK(!larder_zone_destroy(zone) && !larder_zone_destroy(NULL));
}

int main(void) {
    for (uint64_t seed = 1; seed <= 4; seed++) shadow(seed);
    owners();
    refusals();
    the_heaps_limit_aborts_nothing();
}
