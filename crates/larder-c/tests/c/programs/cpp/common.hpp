#pragma once

#include <larder.hpp>

#include "../check.h"

#include <cstdint>
#include <cstring>

inline bool is_aligned(const void *address, std::size_t align) {
    return reinterpret_cast<std::uintptr_t>(address) % align == 0;
}

inline larder_usage usage_of(const char *name) {
    larder_usage usage = LARDER_INIT(larder_usage);
    CHECK(larder_category_stats(larder_category_named(name), &usage) == LARDER_OK);
    return usage;
}

// Hidden from the optimiser.
inline std::size_t too_much() {
    volatile std::size_t size = TOO_MUCH;
    return size;
}

#if __cpp_exceptions
template <class Exception, class Work> bool throws(Work work) {
    try {
        work();
    } catch (const Exception &) {
        return true;
    }
    return false;
}
#endif
