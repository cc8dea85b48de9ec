// What the generated header builds on. Include <larder.h> instead.
#ifndef LARDER_BASE_H
#define LARDER_BASE_H

#include <stddef.h>

// A value of a struct that starts with `struct_size`, with every other field zero:
//     larder_pool_figures figures = LARDER_INIT(larder_pool_figures);
#ifdef __cplusplus
#define LARDER_INIT(type)                                                                          \
    ([] {                                                                                          \
        type larder_value{};                                                                       \
        larder_value.struct_size = sizeof(type);                                                   \
        return larder_value;                                                                       \
    }())
#else
#define LARDER_INIT(type) ((type){.struct_size = sizeof(type)})
#endif

// Lets a noexcept caller, such as `operator delete`, end in a jump rather than a call.
#ifdef __cplusplus
#define LARDER_NOEXCEPT_ noexcept
#else
#define LARDER_NOEXCEPT_
#endif

// Which sanitizer this file is compiled for. GCC does not tell of LeakSanitizer.
#ifdef __has_feature
#define LARDER_DETAIL_FEATURE(name) __has_feature(name)
#else
#define LARDER_DETAIL_FEATURE(name) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || LARDER_DETAIL_FEATURE(address_sanitizer)
#define LARDER_DETAIL_ASAN 1
#else
#define LARDER_DETAIL_ASAN 0
#endif

#if LARDER_DETAIL_ASAN || defined(__SANITIZE_THREAD__) ||                                          \
    LARDER_DETAIL_FEATURE(thread_sanitizer) || LARDER_DETAIL_FEATURE(leak_sanitizer)
#define LARDER_DETAIL_SANITIZED 1
#else
#define LARDER_DETAIL_SANITIZED 0
#endif

// Valgrind finds an allocation function by its name, so none may be inlined or cloned.
#if defined(__GNUC__) && !defined(__clang__)
#define LARDER_DETAIL_WHOLE __attribute__((noipa))
#elif defined(__GNUC__)
#define LARDER_DETAIL_WHOLE __attribute__((noinline))
#else
#define LARDER_DETAIL_WHOLE
#endif

// The function always gives the same answer, so one call may serve a whole loop.
#ifdef __GNUC__
#define LARDER_CONST_ __attribute__((const, nothrow))
#else
#define LARDER_CONST_
#endif

#endif
