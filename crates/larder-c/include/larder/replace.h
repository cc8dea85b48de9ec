// Replaces malloc, and in C++ also new, when the executable is linked. For Linux.
//
// Include this in one source file of the executable, a C++ one if there is any, and write one of the
// three LARDER_REPLACE_ macros there, outside any namespace.
#ifndef LARDER_REPLACE_H
#define LARDER_REPLACE_H

#if !defined(__linux__)
#error "malloc can be replaced only on Linux: use LARDER_DEFINE_OPERATORS(), and libraries' own hooks"
#endif

#include "../larder.h"

#include <malloc.h>
#include <stdlib.h>

// By Larder's heap.
#define LARDER_REPLACE_WITH_HEAP() LARDER_DETAIL_REPLACE(LARDER_DETAIL_NO_SUPPLIER)

// By a region over a block that is ready before any constructor runs, such as a static array.
#define LARDER_REPLACE_WITH_REGION(block, size)                                                    \
    static void *larder_detail_supply(size_t *larder_size, larder_region_options *larder_options) { \
        (void)larder_options;                                                                      \
        *larder_size = (size);                                                                     \
        return (block);                                                                            \
    }                                                                                              \
    LARDER_DETAIL_REPLACE(larder_detail_supply)

// By a region whose block and options come from a larder_region_supplier.
#define LARDER_REPLACE_WITH_SUPPLIER(supplier) LARDER_DETAIL_REPLACE(supplier)

// The runtimes' hooks for leak checkers. The first is weak, since a C program has none.
__attribute__((weak)) void larder_detail_empty_cxx(void) __asm__("_ZN9__gnu_cxx9__freeresEv");
#ifdef __GLIBC__
void larder_detail_empty_libc(void) __asm__("__libc_freeres");
#endif

static inline void larder_detail_empty_runtimes(void) {
    if (larder_detail_empty_cxx) larder_detail_empty_cxx();
#ifdef __GLIBC__
    larder_detail_empty_libc();
#endif
}

#define LARDER_DETAIL_REPLACE(from)                                                                \
    __attribute__((constructor(101))) static void larder_detail_start(void) {                      \
        larder_replace_start(from);                                                                \
    }                                                                                              \
    __attribute__((destructor(101))) static void larder_detail_stop(void) {                        \
        larder_replace_stop(larder_detail_empty_runtimes);                                         \
    }                                                                                              \
    LARDER_DETAIL_FUNCTIONS(from)

// A sanitizer keeps its own functions, and tells Larder of each block.
#if LARDER_DETAIL_SANITIZED
#define LARDER_DETAIL_FUNCTIONS(from)
#else
#define LARDER_DETAIL_FUNCTIONS(from) LARDER_DETAIL_ALL_FUNCTIONS(from)
#endif

#define LARDER_DETAIL_ALL_FUNCTIONS(from)                                                          \
    LARDER_DETAIL_FAMILY(from, )                                                                   \
    LARDER_DETAIL_SECOND_NAMES(from)                                                               \
    LARDER_DETAIL_STATISTICS                                                                       \
    LARDER_DETAIL_DEFINE(void, free_sized, (void *larder_p, size_t larder_n),                      \
                         larder_replace_free_sized(from, larder_p, larder_n))                      \
    LARDER_DETAIL_DEFINE(void, free_aligned_sized,                                                 \
                         (void *larder_p, size_t larder_a, size_t larder_n),                       \
                         (void)larder_a; larder_replace_free_sized(from, larder_p, larder_n))      \
    LARDER_DETAIL_DEFINE(void *, aligned_alloc, (size_t larder_a, size_t larder_n),                \
                         return larder_replace_aligned_alloc(from, larder_a, larder_n))            \
    LARDER_DETAIL_DEFINE(int, posix_memalign, (void **larder_p, size_t larder_a, size_t larder_n), \
                         return larder_replace_posix_memalign(from, larder_p, larder_a, larder_n)) \
    LARDER_DETAIL_DEFINE(size_t, malloc_usable_size, (void *larder_p),                             \
                         return larder_replace_usable_size(from, larder_p))                        \
    LARDER_DETAIL_DEFINE(int, malloc_trim, (size_t larder_n),                                      \
                         (void)larder_n; return larder_replace_trim(from))                         \
    LARDER_DETAIL_REPLACE_OPERATORS(from)

#define LARDER_DETAIL_FAMILY(from, prefix)                                                         \
    LARDER_DETAIL_DEFINE(void *, prefix##malloc, (size_t larder_n),                                \
                         return larder_replace_malloc(from, larder_n))                             \
    LARDER_DETAIL_DEFINE(void *, prefix##calloc, (size_t larder_k, size_t larder_n),               \
                         return larder_replace_calloc(from, larder_k, larder_n))                   \
    LARDER_DETAIL_DEFINE(void *, prefix##realloc, (void *larder_p, size_t larder_n),               \
                         return larder_replace_realloc(from, larder_p, larder_n))                  \
    LARDER_DETAIL_DEFINE(void, prefix##free, (void *larder_p), larder_replace_free(from, larder_p)) \
    LARDER_DETAIL_DEFINE(void *, prefix##memalign, (size_t larder_a, size_t larder_n),             \
                         return larder_replace_memalign(from, larder_a, larder_n))                 \
    LARDER_DETAIL_DEFINE(void *, prefix##valloc, (size_t larder_n),                                \
                         return larder_replace_valloc(from, larder_n))                             \
    LARDER_DETAIL_DEFINE(void *, prefix##pvalloc, (size_t larder_n),                               \
                         return larder_replace_pvalloc(from, larder_n))

// Left alone, glibc's second names would let a block cross between its heap and Larder's.
#ifdef __GLIBC__
#define LARDER_DETAIL_SECOND_NAMES(from) LARDER_DETAIL_FAMILY(from, __libc_)
#else
#define LARDER_DETAIL_SECOND_NAMES(from)
#endif

// Left alone, glibc's calls for tuning and statistics would address its own heap, which stays empty.
#ifndef __GLIBC__
#define LARDER_DETAIL_STATISTICS
#else
#define LARDER_DETAIL_STATISTICS                                                                   \
    LARDER_DETAIL_MALLINFO(mallinfo) LARDER_DETAIL_MALLINFO2                                       \
    LARDER_DETAIL_DEFINE(int, mallopt, (int larder_o, int larder_v),                               \
                         return larder_replace_mallopt(larder_o, larder_v))                        \
    LARDER_DETAIL_DEFINE(void, malloc_stats, (void), larder_replace_malloc_stats())                \
    LARDER_DETAIL_DEFINE(int, malloc_info, (int larder_o, FILE *larder_f),                         \
                         return larder_replace_malloc_info(larder_o, larder_f))
#if __GLIBC_PREREQ(2, 33)
#define LARDER_DETAIL_MALLINFO2 LARDER_DETAIL_MALLINFO(mallinfo2)
#else
#define LARDER_DETAIL_MALLINFO2
#endif
#endif

#define LARDER_DETAIL_MALLINFO(name)                                                               \
    LARDER_DETAIL_DEFINE(struct name, name, (void), struct name larder_i;                          \
                         larder_replace_##name(&larder_i); return larder_i)

#if !defined(__cplusplus)
#define LARDER_DETAIL_HEAD(result, name, parameters) result name parameters
#elif defined(__GLIBC__)
#define LARDER_DETAIL_HEAD(result, name, parameters) extern "C" result name parameters noexcept
#else
#define LARDER_DETAIL_HEAD(result, name, parameters) extern "C" result name parameters
#endif

// `used` keeps link-time optimisation from dropping what only libraries call.
#define LARDER_DETAIL_DEFINE(result, name, parameters, body)                                       \
    LARDER_DETAIL_HEAD(__attribute__((visibility("default"))) result, name, parameters);           \
    LARDER_DETAIL_HEAD(__attribute__((used)) LARDER_DETAIL_WHOLE result, name, parameters) { body; }

#ifndef __cplusplus

#define LARDER_DETAIL_NO_SUPPLIER NULL
#define LARDER_DETAIL_REPLACE_OPERATORS(from)

#else

#include <new>

namespace larder::detail {

inline void *replaced_new(larder_region_supplier from, std::size_t size, std::align_val_t align,
                          bool may_refuse) {
    for (;;) {
        if (void *block = larder_replace_aligned_alloc(from, std::size_t(align), size))
            return block;
        std::new_handler handler = std::get_new_handler();
        if (!handler && may_refuse) return nullptr;
#ifdef __cpp_exceptions
        if (!handler) throw std::bad_alloc();
        try {
            handler();
        } catch (const std::bad_alloc &) {
            if (may_refuse) return nullptr;
            throw;
        }
#else
        if (!handler) abort();
        handler();
#endif
    }
}

} // namespace larder::detail

#define LARDER_DETAIL_NO_SUPPLIER nullptr
#define LARDER_DETAIL_REPLACE_OPERATORS(from)                                                      \
    LARDER_DETAIL_REPLACED_NEW(from, new)                                                          \
    LARDER_DETAIL_REPLACED_NEW(from, new[])                                                        \
    LARDER_DETAIL_REPLACED_DELETES(from, delete)                                                   \
    LARDER_DETAIL_REPLACED_DELETES(from, delete[])

#define LARDER_DETAIL_REPLACED_NEW(from, NEW)                                                      \
    LARDER_DETAIL_WHOLE void *operator NEW(std::size_t larder_n) {                                 \
        return larder::detail::replaced_new(from, larder_n, std::align_val_t(1), false);           \
    }                                                                                              \
    LARDER_DETAIL_WHOLE void *operator NEW(std::size_t larder_n, const std::nothrow_t &) noexcept { \
        return larder::detail::replaced_new(from, larder_n, std::align_val_t(1), true);            \
    }                                                                                              \
    LARDER_DETAIL_WHOLE void *operator NEW(std::size_t larder_n, std::align_val_t larder_a) {      \
        return larder::detail::replaced_new(from, larder_n, larder_a, false);                      \
    }                                                                                              \
    LARDER_DETAIL_WHOLE void *operator NEW(std::size_t larder_n, std::align_val_t larder_a,        \
                                           const std::nothrow_t &) noexcept {                      \
        return larder::detail::replaced_new(from, larder_n, larder_a, true);                       \
    }

#define LARDER_DETAIL_REPLACED_DELETES(from, DELETE)                                               \
    LARDER_DETAIL_DELETE(from, DELETE(void *larder_p))                                             \
    LARDER_DETAIL_SIZED_DELETE(from, DELETE(void *larder_p, std::size_t larder_n))                 \
    LARDER_DETAIL_DELETE(from, DELETE(void *larder_p, const std::nothrow_t &))                     \
    LARDER_DETAIL_DELETE(from, DELETE(void *larder_p, std::align_val_t))                           \
    LARDER_DETAIL_SIZED_DELETE(from, DELETE(void *larder_p, std::size_t larder_n, std::align_val_t)) \
    LARDER_DETAIL_DELETE(from, DELETE(void *larder_p, std::align_val_t, const std::nothrow_t &))

#define LARDER_DETAIL_DELETE(from, form)                                                           \
    LARDER_DETAIL_WHOLE void operator form noexcept { larder_replace_free(from, larder_p); }

#define LARDER_DETAIL_SIZED_DELETE(from, form)                                                     \
    LARDER_DETAIL_WHOLE void operator form noexcept {                                              \
        larder_replace_free_sized(from, larder_p, larder_n);                                       \
    }

#endif

#endif
