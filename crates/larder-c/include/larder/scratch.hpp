// A mark in the thread's scratch that releases itself.
#ifndef LARDER_SCRATCH_HPP
#define LARDER_SCRATCH_HPP

#include "allocator.hpp"
#include "eastl.hpp"

#include <memory>
#include <type_traits>

namespace larder {

// Frees, as it ends, all the scratch that this thread or fiber has allocated since it began.
class ScratchMark {
public:
    ScratchMark() noexcept : mark_(larder_scratch_mark()) {}
    ScratchMark(const ScratchMark &) = delete;
    ScratchMark &operator=(const ScratchMark &) = delete;
    ~ScratchMark() { larder_scratch_release(mark_); }

    // An array that lasts until this mark ends, initialised as by `new T[count]`. It is refused while
    // a later mark is open, whose end would free it.
    template <class T> [[nodiscard]] T *alloc(std::size_t count = 1) const {
        static_assert(std::is_trivially_destructible_v<T>, "scratch runs no destructors: use a vector");
        const std::size_t size = detail::array_bytes(count, sizeof(T));
        if (larder_cursors_()->innermost != mark_.id && larder_scratch_innermost() != mark_.id) {
            detail::refuse(size, "a mark allocates only while it is its thread's innermost");
        }
        auto *values = static_cast<T *>(detail::granted(larder_scratch_alloc(size, alignof(T)), size));
        std::uninitialized_default_construct_n(values, count);
        return values;
    }

    // Allocators for containers that belong to this mark.
    template <class T = std::byte> Allocator<T, Scratch> allocator() const noexcept {
        return Allocator<T, Scratch>(mark_);
    }
    EastlAllocator<Scratch> eastl_allocator(const char *name = "larder") const noexcept {
        return EastlAllocator<Scratch>(mark_, name);
    }

private:
    larder_scratch_mark_t mark_;
};

} // namespace larder

#endif
