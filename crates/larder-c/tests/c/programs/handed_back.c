// Gives the heap's calls the blocks of a region that replaces malloc.
#include "check.h"

#include <larder/replace.h>

static unsigned char memory[4 << 20];
LARDER_REPLACE_WITH_REGION(memory, sizeof memory)

static uint64_t used(void) {
    larder_pool_figures figures = LARDER_INIT(larder_pool_figures);
    CHECK_OK(larder_region_stats(larder_replace_region(), &figures));
    return figures.used;
}

static void *volatile block;

int main(void) {
    for (size_t size = 16; size < 200000; size *= 3) {
        const uint64_t before = used();
        block = malloc(size);
        CHECK(used() > before && larder_usable_size(block) >= size);
        larder_free(block);

        block = malloc(size);
        larder_free_sized_default(block, size);

        block = memset(malloc(size), 7, size);
        char *moved = (char *)larder_realloc(block, 2 * size);
        CHECK(larder_heap_contains(moved) && moved[size - 1] == 7 && used() == before);
        larder_free(moved);
    }
    return 0;
}
