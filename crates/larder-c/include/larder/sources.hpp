// The places that memory comes from, in the one form that every kind of C++ allocator builds on.
#ifndef LARDER_SOURCES_HPP
#define LARDER_SOURCES_HPP

#include "support.hpp"

#include <cstdint>

namespace larder {

// The heap. A refusal goes to the new_handler first.
class Heap {
protected:
    static void *take(std::size_t size, std::size_t align) { return detail::allocate(size, align); }
    static void give_back(void *block) noexcept { larder_free(block); }
    static void give_back(void *block, std::size_t size, std::size_t align) noexcept {
        larder_free_sized(block, size, align);
    }
    static bool is_same(const Heap &) noexcept { return true; }
};

// The calling thread's scratch, under the mark that is innermost when this is made. It refuses to
// allocate under any other, whose release would free a container's memory while it is in use.
class Scratch {
protected:
    void *take(std::size_t size, std::size_t align) const {
        if (mark_ != larder_scratch_innermost()) {
            detail::refuse(size, "a scratch container grew under another mark than its own");
        }
        return detail::granted(larder_scratch_alloc(size, align), size);
    }
    static void give_back(void *, std::size_t = 0, std::size_t = 0) noexcept {}
    bool is_same(const Scratch &other) const noexcept { return mark_ == other.mark_; }

private:
    std::uint64_t mark_ = larder_scratch_innermost();
};

// The calling thread's frame arena. A block lasts until larder_frame_reset().
class Frame {
protected:
    static void *take(std::size_t size, std::size_t align) {
        return detail::granted(larder_frame_alloc(size, align), size);
    }
    static void give_back(void *, std::size_t = 0, std::size_t = 0) noexcept {}
    static bool is_same(const Frame &) noexcept { return true; }
};

// A region, which must outlive its blocks.
class Region {
public:
    Region(larder_region *target) noexcept : region_(target) {}

protected:
    void *take(std::size_t size, std::size_t align) const {
        return detail::granted(larder_region_alloc(region_, size, align), size);
    }
    void give_back(void *block, std::size_t = 0, std::size_t = 0) const noexcept {
        larder_region_free(region_, block);
    }
    bool is_same(const Region &other) const noexcept { return region_ == other.region_; }

private:
    larder_region *region_;
};

} // namespace larder

#endif
