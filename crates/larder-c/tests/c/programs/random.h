// Seeded numbers and byte patterns for the shadow tests.
#ifndef RANDOM_H
#define RANDOM_H

#include <larder.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static inline size_t below(uint64_t *seed, size_t limit) {
    *seed = *seed * 6364136223846793005u + 1442695040888963407u;
    return (size_t)(*seed >> 33) % limit;
}

static inline bool holds(const void *block, int byte, size_t size) {
    for (size_t i = 0; i < size; i++)
        if (((const unsigned char *)block)[i] != (unsigned char)byte) return false;
    return true;
}

// Lowers the heap's limit, and uses up every small block that is left.
static inline void exhaust_heap(void) {
    larder_set_limit(0);
    for (size_t size = 16; size <= 8192; size += 16)
        while (larder_alloc(size)) {}
}

#define REFUSED(call, status, words)                                                               \
    do {                                                                                           \
        CHECK((call) == (status));                                                                 \
        CHECK_FAILURE(status, words);                                                              \
    } while (0)

#endif
