// Uses scratch and frame memory rightly, and then commits the misuse that its argument names.
#include <larder/allocator.hpp>
#include <larder/scratch.hpp>

#include "../check.h"

#include <cstring>
#include <vector>

static char *filled(void *block, std::size_t size) {
    return static_cast<char *>(std::memset(block, 1, size));
}

static void use_rightly() {
    for (std::size_t size = 1; size < 200'000; size += size / 2 + 1) {
        const larder_scratch_mark_t outer = larder_scratch_mark();
        char *kept = filled(larder_scratch_alloc(size, 1), size);
        const larder_scratch_mark_t inner = larder_scratch_mark();
        filled(larder_scratch_alloc(size + 3, 1), size + 3);
        CHECK_OK(larder_scratch_release(inner));
        CHECK(std::memcmp(kept, filled(larder_frame_alloc(size, 1), size), size) == 0);
        CHECK_OK(larder_scratch_release(outer));
        if (size % 2) CHECK_OK(larder_frame_reset());
    }
}

int main(int count, char **arguments) {
    use_rightly();
    const auto is = [&](const char *name) { return count > 1 && std::strcmp(arguments[1], name) == 0; };
    const larder::ScratchMark mark;
    const volatile char *address = filled(mark.alloc<char>(32), 32);
    if (is("scratch")) {
        const larder::ScratchMark inner;
        address = filled(larder_scratch_alloc(32, 0), 32);
    } else if (is("frame")) {
        address = filled(larder_frame_alloc(32, 0), 32);
        CHECK_OK(larder_frame_reset());
    } else if (is("overflow")) {
        address = filled(larder_scratch_alloc(32, 0), 32) + 32;
    } else if (is("regrown")) {
        std::vector<char, larder::Allocator<char, larder::Scratch>> values(32);
        address = values.data();
        values.resize(100);
    }
    return *address == 1 ? 0 : 3;
}
