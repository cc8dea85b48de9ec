// Memory resources for std::pmr.
#ifndef LARDER_RESOURCE_HPP
#define LARDER_RESOURCE_HPP

#include "sources.hpp"

// libc++ has no std::pmr before version 16.
#if __has_include(<memory_resource>)
#include <memory_resource>

namespace larder {

// `Source` is Heap, Scratch, Frame, Region or Arena. The last two are made from their C pointers.
template <class Source> class Resource final : public std::pmr::memory_resource, private Source {
public:
    using Source::Source;

private:
    void *do_allocate(std::size_t size, std::size_t align) override {
        return this->take(size, align);
    }
    void do_deallocate(void *block, std::size_t size, std::size_t align) override {
        this->give_back(block, size, align);
    }
    // Another resource's type cannot be told without RTTI.
    bool do_is_equal(const std::pmr::memory_resource &other) const noexcept override {
        return this == &other;
    }
};

using ScratchResource = Resource<Scratch>;
using RegionResource = Resource<Region>;
using ArenaResource = Resource<Arena>;

namespace detail {

// Never destroyed, since static containers may still free through it.
template <class Source> LARDER_DETAIL_LOCAL std::pmr::memory_resource *lasting_resource() noexcept {
    alignas(Resource<Source>) static unsigned char room[sizeof(Resource<Source>)];
    static auto *const resource = ::new (static_cast<void *>(room)) Resource<Source>;
    return resource;
}

} // namespace detail

// Each of these lasts as long as the module that asked for it, and serves every thread.
LARDER_DETAIL_LOCAL inline std::pmr::memory_resource *heap_resource() noexcept {
    return detail::lasting_resource<Heap>();
}
LARDER_DETAIL_LOCAL inline std::pmr::memory_resource *frame_resource() noexcept {
    return detail::lasting_resource<Frame>();
}

} // namespace larder

#endif

#endif
