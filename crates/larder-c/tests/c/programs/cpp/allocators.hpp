// Containers on each source, scratch marks and scopes.
#pragma once

#include "common.hpp"

struct alignas(128) Wide {
    int value;
};

// Seeded edits, mirrored in containers with the standard allocator.
template <class Allocator> void matches_the_standard_containers(const Allocator &allocator) {
    using Traits = std::allocator_traits<Allocator>;
    using Pair = std::pair<const unsigned, int>;
    std::vector<Wide, typename Traits::template rebind_alloc<Wide>> wide(allocator);
    std::map<unsigned, int, std::less<>, typename Traits::template rebind_alloc<Pair>> map(allocator);
    std::map<unsigned, int> model;
    unsigned seed = 1;
    for (int step = 0; step < 2000; ++step) {
        seed = seed * 1664525 + 1013904223;
        const unsigned key = seed >> 24;
        if (seed & 0x300) {
            map[key] = model[key] = step;
        } else {
            CHECK(map.erase(key) == model.erase(key));
        }
        wide.push_back({step});
        CHECK(is_aligned(wide.data(), alignof(Wide)));
    }
    CHECK(std::equal(map.begin(), map.end(), model.begin(), model.end()));
    for (std::size_t index = 0; index < wide.size(); ++index) CHECK(wide[index].value == int(index));
}

// Every expression that EASTL's containers use.
template <class Allocator> void suits_eastl(const Allocator &bound) {
    Allocator allocator("vector");
    CHECK(std::strcmp(allocator.get_name(), "vector") == 0);
    allocator = Allocator(bound, "renamed");
    CHECK(std::strcmp(allocator.get_name(), "renamed") == 0);
    allocator.set_name("again");
    CHECK(std::strcmp(Allocator(allocator).get_name(), "again") == 0);
    CHECK(allocator == bound && !(allocator != bound));
    void *plain = allocator.allocate(3), *wide = allocator.allocate(100, 512, 0, 1);
    CHECK(is_aligned(plain, 16) && is_aligned(wide, 512));
    allocator.deallocate(std::memset(plain, 1, 3), 3);
    allocator.deallocate(std::memset(wide, 1, 100), 100);
    allocator.deallocate(nullptr, 0);
#if __cpp_exceptions
    CHECK(throws<std::bad_alloc>([&] { allocator.allocate(100, 64, 8); }));
    CHECK(throws<std::bad_alloc>([&] { allocator.allocate(too_much()); }));
#endif
}

template <class Source, class... Region>
void serves_every_interface(std::pmr::memory_resource *resource, Region... region) {
    matches_the_standard_containers(larder::Allocator<char, Source>(region...));
    matches_the_standard_containers(std::pmr::polymorphic_allocator<char>(resource));
    suits_eastl(larder::EastlAllocator<Source>(region...));
    resource->deallocate(resource->allocate(0), 0);
    CHECK(resource->is_equal(*resource) && !resource->is_equal(*std::pmr::null_memory_resource()));
}

inline void heap_containers() {
    serves_every_interface<larder::Heap>(larder::heap_resource());
    larder::heap::unordered_map<larder::heap::string, larder::heap::vector<int>> lists;
    lists["a name that is too long to be inline"].push_back(3);
    CHECK(lists.at("a name that is too long to be inline")[0] == 3);
    CHECK(larder_heap_contains(lists.begin()->first.data()));
    static_assert(sizeof(larder::heap::vector<int>) == sizeof(std::vector<int>));
}

// Where a new container's values go.
template <class Vector> std::uintptr_t next_address() {
    const Vector values(10);
    const auto address = reinterpret_cast<std::uintptr_t>(values.data());
    return address;
}

inline void scratch_containers() {
    const larder::ScratchMark outer;
    larder::scratch::string kept(100, 'k');
    std::uintptr_t first;
    {
        const larder::ScratchMark inner;
        first = next_address<larder::scratch::vector<int>>();
        larder::ScratchResource resource;
        serves_every_interface<larder::Scratch>(&resource);
        CHECK(larder::scratch::string(kept).append(1000, 'c').size() == 1100);
        kept.append(1000, 'k');
    }
    {
        const larder::ScratchMark inner;
        CHECK(next_address<larder::scratch::vector<int>>() == first);
    }
    // Far enough to turn to new blocks.
    for (int turn = 0; turn < 9; ++turn) kept += kept + kept.substr(0, 1);
    CHECK(kept.append(1000, 'k').find_first_not_of('k') == kept.npos);
}

inline void frame_containers() {
    serves_every_interface<larder::Frame>(larder::frame_resource());
    CHECK(larder_frame_reset() == LARDER_OK);
    const std::uintptr_t first = next_address<larder::frame::vector<int>>();
    CHECK(next_address<larder::frame::vector<int>>() != first);
    CHECK(larder_frame_reset() == LARDER_OK);
    CHECK(next_address<larder::frame::vector<int>>() == first);
}

inline void region_containers() {
    alignas(16) static char blocks[2][1 << 20];
    larder_region *region = larder_region_create(blocks[0], sizeof blocks[0], nullptr);
    larder_region *other = larder_region_create(blocks[1], sizeof blocks[1], nullptr);
    const auto used = [](larder_region *of) {
        larder_pool_figures figures = LARDER_INIT(larder_pool_figures);
        CHECK(larder_region_stats(of, &figures) == LARDER_OK);
        return figures.used;
    };
    const std::uint64_t empty = used(region);
    {
        larder::RegionResource resource(region);
        serves_every_interface<larder::Region>(&resource, region);
        larder::region::vector<int> left(region), right({1, 2, 3}, other);
        left.resize(1000);
        CHECK(used(region) >= empty + 4000 && left.get_allocator() != right.get_allocator());
        left.swap(right);
        left.push_back(4);
        right = std::move(left);
        CHECK(used(region) == empty && right.size() == 4);
#if __cpp_exceptions
        CHECK(throws<std::bad_alloc>([&] { right.resize(1 << 20); }) && right[3] == 4);
#endif
    }
    CHECK(used(other) == empty);
    larder_region_destroy(region);
    larder_region_destroy(other);
}

inline void arena_containers() {
    for (larder_arena *arena : {larder_arena_create(nullptr), larder_arena_create_linear(nullptr, 4 << 20, nullptr)}) {
        larder::ArenaResource resource(arena);
        serves_every_interface<larder::Arena>(&resource, arena);
        CHECK_OK(larder_arena_reset(arena));
        CHECK(larder::arena::vector<int>(1000, 3, arena).back() == 3);
        larder_pool_figures figures = LARDER_INIT(larder_pool_figures);
        CHECK(larder_arena_stats(arena, &figures) == LARDER_OK && figures.used == 4000);
        CHECK_OK(larder_arena_destroy(arena));
    }
}

inline void scopes_nest() {
#ifdef LARDER_NO_SCOPES
    const std::uint64_t each = 0;
#else
    const std::uint64_t each = 1;
#endif
    for (int turn = 0; turn < 2; ++turn) {
        larder::UniquePtr<int> blocks[3];
        LARDER_SCOPE("outer");
        {
            LARDER_SCOPE("unused"); LARDER_SCOPE("inner");
            blocks[0] = larder::MakeUnique<int>();
            const larder::Scope scope(std::string("chosen").c_str());
            blocks[1] = larder::MakeUnique<int>();
            const larder::Scope none(LARDER_CATEGORY_NONE);
            CHECK((larder_current_category() == LARDER_CATEGORY_NONE) == (each == 1));
        }
        blocks[2] = larder::MakeUnique<int>();
        for (const char *name : {"outer", "inner", "chosen"}) CHECK(usage_of(name).live_blocks == each);
        CHECK(usage_of("unused").allocations == 0);
    }
    CHECK(larder_current_category() == larder_category_named("test"));
}
