// What the C++ headers share. Nothing here is for use outside them.
#ifndef LARDER_SUPPORT_HPP
#define LARDER_SUPPORT_HPP

#include "../larder.h"

#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <new>

#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
#define LARDER_DETAIL_EXCEPTIONS 1
#else
#define LARDER_DETAIL_EXCEPTIONS 0
#endif

// LOCAL keeps a function, and its statics, in the module that compiled it. Otherwise the loader may
// bind another module to it, which then keeps a plugin from being unloaded.
#if defined(__GNUC__) && !defined(_WIN32)
#define LARDER_DETAIL_LOCAL __attribute__((visibility("hidden")))
#else
#define LARDER_DETAIL_LOCAL
#endif

#if defined(__GNUC__)
#define LARDER_DETAIL_NOINLINE __attribute__((noinline))
#define LARDER_DETAIL_COLD __attribute__((cold, noinline))
#elif defined(_MSC_VER)
#define LARDER_DETAIL_NOINLINE __declspec(noinline)
#define LARDER_DETAIL_COLD __declspec(noinline)
#else
#define LARDER_DETAIL_NOINLINE
#define LARDER_DETAIL_COLD
#endif

// These are static because one module may hold files built with and without exceptions.
namespace larder::detail {

// Reports a request that was refused: by std::bad_alloc, or without exceptions by aborting.
[[noreturn, maybe_unused]] LARDER_DETAIL_COLD static void
refuse([[maybe_unused]] std::size_t size, [[maybe_unused]] const char *why) {
#if LARDER_DETAIL_EXCEPTIONS
    throw std::bad_alloc();
#else
    std::fprintf(stderr, "larder: cannot allocate %zu bytes: %s\n", size, why);
    std::abort();
#endif
}

// After a refusal, calls the new_handler and tries again for as long as there is one.
[[maybe_unused]] LARDER_DETAIL_COLD static void *retry(std::size_t size, std::size_t align) {
    while (const std::new_handler handler = std::get_new_handler()) {
        handler();
        if (void *block = larder_alloc_aligned(size, align)) return block;
    }
    return nullptr;
}

[[maybe_unused]] LARDER_DETAIL_COLD static void *retry_or_refuse(std::size_t size,
                                                                 std::size_t align) {
    if (void *block = retry(size, align)) return block;
    refuse(size, larder_last_message());
}

[[maybe_unused]] LARDER_DETAIL_COLD static void *retry_or_null(std::size_t size,
                                                               std::size_t align) noexcept {
#if LARDER_DETAIL_EXCEPTIONS
    try {
        return retry(size, align);
    } catch (...) {
        return nullptr;
    }
#else
    return retry(size, align);
#endif
}

[[maybe_unused]] static inline void *granted(void *block, std::size_t size) {
    if (!block) refuse(size, larder_last_message());
    return block;
}

// Allocates from the heap, and fails as `new` does.
[[maybe_unused]] static inline void *allocate(std::size_t size, std::size_t align) {
#ifndef _MSC_VER // Its /EHsc assumes that no exception leaves a C function.
    if (align <= LARDER_DEFAULT_ALIGN) return larder_alloc_or_else(size, retry_or_refuse);
#endif
    void *block = larder_alloc_aligned(size, align);
    return block ? block : retry_or_refuse(size, align);
}

[[maybe_unused]] static inline std::size_t array_bytes(std::size_t count, std::size_t size) {
    if (count <= SIZE_MAX / size) return count * size;
#if LARDER_DETAIL_EXCEPTIONS
    throw std::bad_array_new_length();
#else
    refuse(SIZE_MAX, "the array's size overflows");
#endif
}

} // namespace larder::detail

#endif
