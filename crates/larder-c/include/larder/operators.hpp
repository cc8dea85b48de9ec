// C++'s twenty replaceable allocation operators, on Larder's heap.
#ifndef LARDER_OPERATORS_HPP
#define LARDER_OPERATORS_HPP

#include "support.hpp"

#include <stdexcept>

#ifdef _WIN32
#include <malloc.h>
#endif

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

namespace detail {

#if defined(_WIN32)
// Each module may have a C runtime of its own, and the debug one has a layout of its own.
#define LARDER_DETAIL_SYSTEM_FREE ::free
#else
#define LARDER_DETAIL_SYSTEM_FREE nullptr
#endif

[[maybe_unused]] static inline void deallocate(void *block, std::size_t size,
                                               [[maybe_unused]] bool is_aligned) noexcept {
#if defined(_WIN32)
    larder_delete_or_else(block, size, is_aligned ? ::_aligned_free : ::free);
#else
    larder_free_sized_default(block, size);
#endif
}

[[maybe_unused]] static inline void deallocate_sized(void *block, std::size_t size) noexcept {
#ifdef LARDER_TRUST_DELETE_SIZES
    larder_delete_trusting(block, size, LARDER_DETAIL_SYSTEM_FREE);
#else
    deallocate(block, size, false);
#endif
}

#if LARDER_DETAIL_ASAN && defined(__ELF__)
// Gets a block from one of the sanitizer's own operators, to which an alignment of zero means none.
template <bool is_array, bool may_refuse>
static inline void *sanitized_new(std::size_t size, std::align_val_t align) {
    for (;;) {
        void *block = is_array ? ::operator new[](size, align, std::nothrow)
                               : ::operator new(size, align, std::nothrow);
        if (larder_sanitizer_adopt(block, size)) return block;
        is_array ? ::operator delete[](block, align) : ::operator delete(block, align);
        const std::new_handler handler = std::get_new_handler();
        if (!handler && may_refuse) return nullptr;
        if (!handler) refuse(size, larder_last_message());
#if LARDER_DETAIL_EXCEPTIONS
        try {
            handler();
        } catch (...) {
            if (may_refuse) return nullptr;
            throw;
        }
#else
        handler();
#endif
    }
}
#endif

} // namespace detail

} // namespace larder

// Write LARDER_DEFINE_OPERATORS() in one source file of each executable and library, outside any
// namespace.
//
// The operators keep their default visibility on purpose. Blocks pass between a module and the
// shared C++ runtime, as a std::string's do, so the loader must be free to give both one definition.
#if LARDER_DETAIL_ASAN && defined(__ELF__)

// Only the sanitizer's own operators can find a mismatch, so each `delete` stays its own.
#define LARDER_DEFINE_OPERATORS()                                                                  \
    LARDER_DETAIL_SANITIZED_NEW(new, false)                                                        \
    LARDER_DETAIL_SANITIZED_NEW(new[], true)

#elif LARDER_DETAIL_ASAN || (LARDER_DETAIL_SANITIZED && defined(__clang__))

// The sanitizer's operators cannot be replaced, or could not be reached afterwards.
#define LARDER_DEFINE_OPERATORS()                                                                  \
    [[maybe_unused]] static const bool larder_detail_adopts = (larder_sanitizer_adopt_all(), true);

#else

#define LARDER_DEFINE_OPERATORS()                                                                  \
    LARDER_DETAIL_OPERATORS(new, delete)                                                           \
    LARDER_DETAIL_OPERATORS(new[], delete[])

#endif

#define LARDER_DETAIL_SANITIZED_NEW(NEW, is_array)                                                 \
    LARDER_DETAIL_WHOLE void *operator NEW(std::size_t size) {                                     \
        return larder::detail::sanitized_new<is_array, false>(size, std::align_val_t(0));          \
    }                                                                                              \
    LARDER_DETAIL_WHOLE void *operator NEW(std::size_t size, const std::nothrow_t &) noexcept {    \
        return larder::detail::sanitized_new<is_array, true>(size, std::align_val_t(0));           \
    }                                                                                              \
    LARDER_DETAIL_WHOLE void *operator NEW(std::size_t size, std::align_val_t align) {             \
        return larder::detail::sanitized_new<is_array, false>(size, align);                        \
    }

#define LARDER_DETAIL_OPERATORS(NEW, DELETE)                                                       \
    LARDER_DETAIL_WHOLE void *operator NEW(std::size_t size) {                                     \
        return larder::detail::allocate(size, LARDER_DEFAULT_ALIGN);                               \
    }                                                                                              \
    LARDER_DETAIL_WHOLE void *operator NEW(std::size_t size, const std::nothrow_t &) noexcept {    \
        return larder_alloc_or_else(size, larder::detail::retry_or_null);                          \
    }                                                                                              \
    LARDER_DETAIL_WHOLE void *operator NEW(std::size_t size, std::align_val_t align) {             \
        return larder::detail::allocate(size, std::size_t(align));                                 \
    }                                                                                              \
    LARDER_DETAIL_WHOLE void *operator NEW(std::size_t size, std::align_val_t align,               \
                                           const std::nothrow_t &) noexcept {                      \
        void *block = larder_alloc_aligned(size, std::size_t(align));                              \
        return block ? block : larder::detail::retry_or_null(size, std::size_t(align));            \
    }                                                                                              \
    LARDER_DETAIL_WHOLE void operator DELETE(void *block, std::size_t size) noexcept {             \
        larder::detail::deallocate_sized(block, size);                                             \
    }                                                                                              \
    LARDER_DETAIL_DELETE_AS(SIZE_MAX, false, DELETE(void *block))                                  \
    LARDER_DETAIL_DELETE_AS(SIZE_MAX, false, DELETE(void *block, const std::nothrow_t &))          \
    LARDER_DETAIL_DELETE_AS(SIZE_MAX, true, DELETE(void *block, std::align_val_t))                 \
    LARDER_DETAIL_DELETE_AS(SIZE_MAX, true,                                                        \
                            DELETE(void *block, std::align_val_t, const std::nothrow_t &))         \
    LARDER_DETAIL_DELETE_AS(size, true, DELETE(void *block, std::size_t size, std::align_val_t))

#define LARDER_DETAIL_DELETE_AS(size, is_aligned, form)                                            \
    LARDER_DETAIL_WHOLE void operator form noexcept {                                              \
        larder::detail::deallocate(block, size, is_aligned);                                       \
    }

#endif
