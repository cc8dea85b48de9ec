/* An engine with two layers of its own over malloc. In each frame, system N makes N blocks of 16N bytes. */
#include "graphics.h"

static void *from_heap(size_t size) {
    void *block = malloc(size);
    CHECK(block);
    return block;
}

static void *zeroed(size_t size) { return memset(from_heap(size), 0, size); }

#define SYSTEM(n) \
    for (int i = 0; i < n; i++) free(zeroed(16 * n))

int main(void) {
    for (int frame = 0; frame < 20; frame++) {
        SYSTEM(1);
        SYSTEM(2);
        SYSTEM(3);
        SYSTEM(4);
        SYSTEM(5);
        SYSTEM(6);
        SYSTEM(7);
        SYSTEM(8);
        SDL_RenderPresent(A);
    }
}
