// The owners of ranges, zone blocks and pins end each of those exactly once.
#include "check.h"
#include "random.h"

#include <larder/ranges.hpp>
#include <larder/zone.hpp>

#include <type_traits>

static int chunks = 0;

static larder::Ranges make_ranges() {
    larder_range_backend backend = LARDER_INIT(larder_range_backend);
    backend.chunk_size = 4096;
    backend.create_chunk = [](void *, uint64_t, uint64_t *chunk) {
        static uint64_t last = 0;
        *chunk = ++last, ++chunks;
        return int32_t{0};
    };
    backend.release_chunk = [](void *, uint64_t, uint64_t) { --chunks; };
    return larder::Ranges(backend);
}

static void ranges() {
    static_assert(!std::is_copy_constructible_v<larder::Range> &&
                  std::is_nothrow_move_constructible_v<larder::Range>);
    CHECK(!larder::Ranges(LARDER_INIT(larder_range_backend)) && !larder::Ranges().try_alloc(16));
    larder::Ranges first = make_ranges();
    larder::Range terrain = first.try_alloc(3008), tree = first.try_alloc(1008);
    larder::Ranges all = std::move(first);
    larder::Range rock = all.try_alloc(512, 256);
    CHECK(!first && chunks == 2 && all.stats().used == 3008 + 1008 + 512);
    CHECK(!all.try_alloc(5000) && larder_last_status() == LARDER_OUT_OF_MEMORY);

    CHECK_OK(terrain.free_after(7));
    CHECK(!terrain && terrain.placement().size == 0 && terrain.free_after(7) == LARDER_OK);
    CHECK(all.retire(6) == 0 && all.retire(7) == 1);
    const larder_range_move *moves;
    size_t count;
    CHECK_OK(larder_ranges_plan_moves(all.get(), UINT64_MAX, &moves, &count));
    CHECK_OK(larder_ranges_commit_moves(all.get()));
    CHECK(count == 1 && rock.placement().chunk == tree.placement().chunk);

    tree = std::move(rock);
    larder::Range &same = tree;
    tree = std::move(same);
    CHECK(!rock && tree.placement().size == 512 && all.stats().used == 512);
    larder::Range(all.get(), tree.release()).reset();
    CHECK(all.stats().used == 0 && all.check() == LARDER_OK);
    all = larder::Ranges();
    CHECK(chunks == 0);
}

static void zone_blocks() {
    larder::Zone zone(1000);
    larder_zone_request request = LARDER_INIT(larder_zone_request);
    request.size = 600, request.keep = LARDER_KEEP_NORMAL, request.tag = LARDER_TAG_LEVEL;
    auto [first, pin] = zone.try_alloc(request);
    CHECK(first && pin.size() == 600);
    memset(pin.data(), 1, 600);
    CHECK(!zone.try_alloc(request).first && larder_last_status() == LARDER_OUT_OF_MEMORY);

    larder::ZonePin moved = std::move(pin);
    CHECK(!pin.data() && holds(moved.data(), 1, 600));
    moved.reset();
    larder::ZoneBlock second = zone.try_alloc(request).first;
    CHECK(second && !first.pin() && larder_last_status() == LARDER_PURGED);
    pin = first.refill(request);
    CHECK(pin.data() && !second.pin() && !second.refill(request));

    // A block that ends while it is pinned stays until its last pin has gone.
    memset(pin.data(), 2, 600);
    moved = first.pin();
    const larder_zone_handle handle = first.handle();
    void *owner = nullptr;
    CHECK_OK(larder_zone_set_owner(zone.get(), handle, &owner));
    first.reset();
    CHECK(!owner);
    owner = &zone; // Whatever held the block may be gone, and its memory in other use.
    pin.reset();
    CHECK(zone.stats().used >= 600 && holds(moved.data(), 2, 600));
    moved.reset();
    CHECK(owner == &zone && zone.stats().used == 0 && !larder::ZonePin(zone.get(), handle));
    CHECK(larder_last_status() == LARDER_STALE);

    // One that went with its tag does not free the block that takes its place.
    CHECK(second.refill(request));
    CHECK_OK(larder_zone_free_tag(zone.get(), LARDER_TAG_LEVEL, nullptr, nullptr));
    first = zone.try_alloc(request).first;
    second.reset();
    CHECK(first.pin() && zone.check() == LARDER_OK);
}

// A cache that drops an entry when it hears that the block has been purged.
static void a_block_ends_inside_the_zones_callback() {
    larder::Zone zone(1000);
    larder_zone_request request = LARDER_INIT(larder_zone_request);
    request.size = 600, request.keep = LARDER_KEEP_NORMAL;
    larder::ZoneBlock cached = zone.try_alloc(request).first;
    const larder_zone_handle handle = cached.handle();
    const auto drop = [](void *block, const larder_zone_event *event) {
        if (event->kind == LARDER_ZONE_PURGED) static_cast<larder::ZoneBlock *>(block)->reset();
    };
    CHECK_OK(larder_zone_set_callback(zone.get(), drop, &cached));
    CHECK(zone.try_alloc(request).first && !cached);
    CHECK(larder_zone_free(zone.get(), handle) == LARDER_STALE && zone.check() == LARDER_OK);
}

int main() {
    ranges();
    zone_blocks();
    a_block_ends_inside_the_zones_callback();
}
