/* Allocates before any constructor has run, the preloaded library's included. Linked to early.c. */
#include "check.h"

int run(void);
static void *first;

static void preinit(void) { first = memset(malloc(100), 5, 100); }
__attribute__((used, section(".preinit_array"))) static void (*hook)(void) = preinit;

int main(void) {
    CHECK(is_larders("malloc") && holds(first, 5, 100));
    free(first);
    return run();
}
