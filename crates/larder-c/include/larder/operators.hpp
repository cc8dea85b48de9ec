// C++'s twenty replaceable allocation operators, on Larder's heap.
#ifndef LARDER_OPERATORS_HPP
#define LARDER_OPERATORS_HPP

#include "support.hpp"

#include <stdexcept>

namespace larder {

// Whether `new` reaches Larder, both from this module and from inside the C++ runtime.
LARDER_DETAIL_LOCAL inline bool operators_use_heap() {
    void *block = ::operator new(1);
    const bool here = larder_heap_contains(block);
    ::operator delete(block);
#ifdef _MSC_VER // Its runtime's DLLs free what they allocate.
    return here;
#else
    // The runtime's own code copies the text.
    const std::runtime_error probe("a text too long to be kept inside the object");
    return here && larder_heap_contains(probe.what());
#endif
}

} // namespace larder

// Write this in one source file of each executable and library, outside any namespace.
//
// The operators keep their default visibility on purpose. Blocks pass between a module and the
// shared C++ runtime, as a std::string's do, so the loader must be free to give both one definition.
#define LARDER_DEFINE_OPERATORS()                                                                  \
    LARDER_DETAIL_OPERATORS(new, delete)                                                           \
    LARDER_DETAIL_OPERATORS(new[], delete[])

#define LARDER_DETAIL_OPERATORS(NEW, DELETE)                                                       \
    void *operator NEW(std::size_t size) {                                                         \
        return larder::detail::allocate(size, LARDER_DEFAULT_ALIGN);                               \
    }                                                                                              \
    void *operator NEW(std::size_t size, const std::nothrow_t &) noexcept {                        \
        return larder_alloc_or_else(size, larder::detail::retry_or_null);                          \
    }                                                                                              \
    void *operator NEW(std::size_t size, std::align_val_t align) {                                 \
        return larder::detail::allocate(size, std::size_t(align));                                 \
    }                                                                                              \
    void *operator NEW(std::size_t size, std::align_val_t align,                                   \
                       const std::nothrow_t &) noexcept {                                          \
        void *block = larder_alloc_aligned(size, std::size_t(align));                              \
        return block ? block : larder::detail::retry_or_null(size, std::size_t(align));            \
    }                                                                                              \
    void operator DELETE(void *block) noexcept { larder_free(block); }                             \
    void operator DELETE(void *block, const std::nothrow_t &) noexcept { larder_free(block); }     \
    void operator DELETE(void *block, std::align_val_t) noexcept { larder_free(block); }           \
    void operator DELETE(void *block, std::align_val_t, const std::nothrow_t &) noexcept {         \
        larder_free(block);                                                                        \
    }                                                                                              \
    void operator DELETE(void *block, std::size_t size) noexcept {                                 \
        larder_free_sized_default(block, size);                                                    \
    }                                                                                              \
    void operator DELETE(void *block, std::size_t size, std::align_val_t align) noexcept {         \
        larder_free_sized(block, size, std::size_t(align));                                        \
    }

#endif
