// The places that memory comes from, in the one form that every kind of C++ allocator builds on.
#ifndef LARDER_SOURCES_HPP
#define LARDER_SOURCES_HPP

#include "lease.hpp"
#include "support.hpp"

namespace larder {

// The heap. A refusal goes to the new_handler first.
class Heap {
protected:
    static void *take(std::size_t size, std::size_t align) { return detail::allocate(size, align); }
    static void give_back(void *block, std::size_t) noexcept { larder_free(block); }
    static void give_back(void *block, std::size_t size, std::size_t align) noexcept {
        larder_free_sized(block, size, align);
    }
    static bool is_same(const Heap &) noexcept { return true; }
};

// The loader merges templates of one name. In modules that were built for ABI 1.0, `Scratch` has
// other contents, so this one and every container of it need names of their own.
inline namespace leased {

// Scratch, under the mark that is innermost when this is made. Under any other mark, or with none,
// blocks come from the heap. Each stays valid until this and all its copies are gone.
class Scratch {
public:
    Scratch() noexcept : lease_(0) {}
    explicit Scratch(const larder_scratch_mark_t &mark) noexcept : lease_(mark.id) {}

protected:
    void *take(std::size_t size, std::size_t align) const { return lease_.allocate(size, align); }
    void give_back(void *block, std::size_t size, std::size_t = 0) const noexcept {
        lease_.deallocate(block, size);
    }
    bool is_same(const Scratch &other) const noexcept { return lease_ == other.lease_; }

private:
    detail::Lease lease_;
};

} // namespace leased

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

// A linear or a block arena. A block lasts until that is reset, rewound or destroyed.
class Arena {
public:
    Arena(larder_arena *target) noexcept : arena_(target) {}

protected:
    void *take(std::size_t size, std::size_t align) const {
        return detail::granted(larder_arena_alloc(arena_, size, align), size);
    }
    static void give_back(void *, std::size_t = 0, std::size_t = 0) noexcept {}
    bool is_same(const Arena &other) const noexcept { return arena_ == other.arena_; }

private:
    larder_arena *arena_;
};

} // namespace larder

#endif
