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

#endif
