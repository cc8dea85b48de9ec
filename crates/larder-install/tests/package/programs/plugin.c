// The least that loader.c can use.
#include <larder.h>
#include <string.h>

static void *make(size_t count, uint8_t fill) {
    return memset(larder_alloc(count * 16), fill, count * 16);
}

const struct {
    uint32_t build;
    void *(*make)(size_t count, uint8_t fill);
} module = {1, make};
