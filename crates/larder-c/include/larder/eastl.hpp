// What EASTL asks of a program: allocators for its containers, and two operators for its default
// allocator. None of it needs an EASTL header.
#ifndef LARDER_EASTL_HPP
#define LARDER_EASTL_HPP

#include "sources.hpp"

#include <cstdint>
#include <type_traits>

#if LARDER_DETAIL_ASAN
#include <sanitizer/asan_interface.h>
#endif

namespace larder {

namespace detail {

// EASTL wants the byte at `offset` aligned. That must leave the block's start aligned too.
[[maybe_unused]] static inline void check_offset(std::size_t size, std::size_t align,
                                                 std::size_t offset) {
    if (align != 0 && offset % align != 0) {
        refuse(size, "the offset is not a multiple of the alignment");
    }
}

// An aligned block that a plain `delete[]` may free, as it may on Larder's heap and on glibc's.
[[maybe_unused]] static inline void *new_for_plain_delete(std::size_t size, std::size_t align) {
    if (align <= __STDCPP_DEFAULT_NEW_ALIGNMENT__) return ::operator new[](size);
#if LARDER_DETAIL_ASAN
    // The sanitizer would report the mismatch. But it aligns a larger block further, up to 2 KiB.
    for (std::size_t extra = 0; extra < (1 << 20) && size <= SIZE_MAX / 2; extra += extra + align) {
        char *block = static_cast<char *>(::operator new[](size + extra));
        if (reinterpret_cast<std::uintptr_t>(block) % align == 0) {
            ASAN_POISON_MEMORY_REGION(block + size, extra);
            return block;
        }
        ::operator delete[](block);
    }
#endif
    return ::operator new[](size, std::align_val_t(align));
}

// EASTL default-constructs an allocator for some temporaries, as in deque::shrink_to_fit. One that
// has no region or arena therefore uses the heap.
template <class Source, class Target> class OrHeap : private Source {
public:
    OrHeap(Target *target = nullptr) noexcept : Source(target) {}

protected:
    void *take(std::size_t size, std::size_t align) const {
        return is_heap() ? allocate(size, align) : Source::take(size, align);
    }
    void give_back(void *block, std::size_t size) const noexcept {
        is_heap() ? larder_free(block) : Source::give_back(block, size);
    }
    bool is_same(const OrHeap &other) const noexcept { return Source::is_same(other); }

private:
    bool is_heap() const noexcept { return Source::is_same(Source(nullptr)); }
};

template <class Source> struct EastlSource { using type = Source; };
template <> struct EastlSource<Region> { using type = OrHeap<Region, larder_region>; };
template <> struct EastlSource<Arena> { using type = OrHeap<Arena, larder_arena>; };

} // namespace detail

// `Source` is Heap, Scratch, Frame, Region or Arena. The name is kept, not copied, and is no
// category: EASTL names every container after its kind, which would override the program's scopes.
template <class Source = Heap> class EastlAllocator : private detail::EastlSource<Source>::type {
    using Base = typename detail::EastlSource<Source>::type;
    template <class S, class Wanted> using If = std::enable_if_t<std::is_same_v<S, Wanted>, int>;

public:
    EastlAllocator(const char *name = "larder") noexcept : name_(name) {}
    EastlAllocator(const EastlAllocator &other, const char *name) noexcept
        : Base(static_cast<const Base &>(other)), name_(name) {}
    template <class S = Source, If<S, larder::Region> = 0>
    EastlAllocator(larder_region *target, const char *name = "larder") noexcept
        : Base(target), name_(name) {}
    template <class S = Source, If<S, larder::Arena> = 0>
    EastlAllocator(larder_arena *target, const char *name = "larder") noexcept
        : Base(target), name_(name) {}
    template <class S = Source, If<S, larder::Scratch> = 0>
    explicit EastlAllocator(const larder_scratch_mark_t &mark, const char *name = "larder") noexcept
        : Base(mark), name_(name) {}

    void *allocate(std::size_t size, int /* flags */ = 0) {
        return this->take(size, LARDER_DEFAULT_ALIGN);
    }
    void *allocate(std::size_t size, std::size_t align, std::size_t offset, int /* flags */ = 0) {
        detail::check_offset(size, align, offset);
        return this->take(size, align);
    }
    void deallocate(void *block, std::size_t size) noexcept {
        if (block) this->give_back(block, size);
    }

    const char *get_name() const noexcept { return name_; }
    void set_name(const char *name) noexcept { name_ = name; }

    bool operator==(const EastlAllocator &other) const noexcept { return this->is_same(other); }
    bool operator!=(const EastlAllocator &other) const noexcept { return !this->is_same(other); }

private:
    const char *name_;
};

} // namespace larder

// Write this beside LARDER_DEFINE_OPERATORS(). EASTL frees these blocks with a plain `delete[]`, so
// they come from the global operators, whichever those are.
#define LARDER_DEFINE_EASTL_OPERATORS()                                                            \
    void *operator new[](std::size_t size, const char *, int, unsigned, const char *, int) {       \
        return ::operator new[](size);                                                             \
    }                                                                                              \
    void *operator new[](std::size_t size, std::size_t align, std::size_t offset, const char *,    \
                         int, unsigned, const char *, int) {                                       \
        larder::detail::check_offset(size, align, offset);                                         \
        return larder::detail::new_for_plain_delete(size, align);                                  \
    }

#endif
