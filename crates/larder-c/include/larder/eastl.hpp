// An allocator with the interface that EASTL's containers ask for. It needs no EASTL header.
#ifndef LARDER_EASTL_HPP
#define LARDER_EASTL_HPP

#include "sources.hpp"

#include <type_traits>

namespace larder {

// `Source` is Heap, Scratch, Frame or Region. The name is kept, not copied, and is no category:
// EASTL names every container after its kind, which would override the program's scopes.
template <class Source = Heap> class EastlAllocator : private Source {
public:
    // One for a region that is made this way refuses every request until another is assigned.
    EastlAllocator(const char *name = "larder") noexcept : Source(unbound()), name_(name) {}
    EastlAllocator(const EastlAllocator &other, const char *name) noexcept
        : Source(static_cast<const Source &>(other)), name_(name) {}
    template <class S = Source, std::enable_if_t<std::is_same_v<S, Region>, int> = 0>
    EastlAllocator(larder_region *target, const char *name = "larder") noexcept
        : Source(target), name_(name) {}

    void *allocate(std::size_t size, int /* flags */ = 0) {
        return this->take(size, LARDER_DEFAULT_ALIGN);
    }
    // The byte at `offset` is to be aligned. That must leave the block's start aligned too.
    void *allocate(std::size_t size, std::size_t align, std::size_t offset, int /* flags */ = 0) {
        if (align != 0 && offset % align != 0) {
            detail::refuse(size, "the offset is not a multiple of the alignment");
        }
        return this->take(size, align);
    }
    void deallocate(void *block, std::size_t /* size */) noexcept {
        if (block) this->give_back(block);
    }

    const char *get_name() const noexcept { return name_; }
    void set_name(const char *name) noexcept { name_ = name; }

    bool operator==(const EastlAllocator &other) const noexcept { return this->is_same(other); }
    bool operator!=(const EastlAllocator &other) const noexcept { return !this->is_same(other); }

private:
    static Source unbound() noexcept {
        if constexpr (std::is_same_v<Source, Region>) {
            return Region(nullptr);
        } else {
            return Source();
        }
    }

    const char *name_;
};

} // namespace larder

#endif
