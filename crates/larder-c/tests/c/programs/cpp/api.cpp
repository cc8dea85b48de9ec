// The C++ API. With an argument, it makes a request that must be refused.
#include "allocators.hpp"
#include "objects.hpp"
#include "operators.hpp"

LARDER_DEFINE_OPERATORS()

static int misuse(std::string_view how) {
    if (how == "too-much") operator delete(operator new(too_much()));
    const larder::ScratchMark outer, inner;
    *outer.alloc<int>() = 1;
    return 0;
}

static void charges_move_and_end() {
    larder::Charge kept;
    {
        larder::Charge charge(larder_category_named("test/gpu"));
        CHECK(charge.set(4096) == LARDER_OK && charge.set(UINT64_MAX) == LARDER_INVALID_ARGUMENT);
        kept = std::move(charge);
    }
    CHECK(kept.bytes() == 4096 && usage_of("test").live_bytes == 4096);
}

int main(int count, char **arguments) {
    if (count > 1) return misuse(arguments[1]);
    // The fast paths first, and then the tracker's, which count what is left behind.
    every_operator_pairs_up();
    blocks_cross_into_the_runtime();
    the_new_handler_is_asked_until_it_helps();
    refusals_throw_or_give_null();
    scratch_containers();
    frame_containers();
    region_containers();
    arena_containers();

    CHECK(larder_set_level(LARDER_LEVEL_CATEGORIES) == LARDER_OK);
    const larder_category outer = larder_scope_enter(larder_category_named("test"));
    for (const auto test : {every_operator_pairs_up, new_and_delete, unique_pointers, shared_pointers,
                            a_constructor_that_throws_leaks_nothing, counted_references,
                            heap_containers, scopes_nest, charges_move_and_end}) {
        test();
        const larder_usage usage = usage_of("test");
        CHECK(usage.live_blocks == 0 && usage.live_bytes == 0 && Counted::live == 0);
    }
    larder_scope_leave(outer);
    CHECK(larder_heap_check() == LARDER_OK);
}
