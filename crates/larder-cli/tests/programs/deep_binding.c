/* Blocks cross both ways between a program and a plugin that it opens with RTLD_DEEPBIND. */
#include "check.h"

#ifdef PLUGIN

static void *early;

__attribute__((constructor)) static void start(void) { early = malloc(100); }

/* Takes a block of the program's, and gives it one from each function. */
void exchange(char *text, void *blocks[7]) {
    free(strdup(text));
    CHECK(malloc_usable_size(text) >= 7);
    blocks[0] = early;
    blocks[1] = realloc(text, 5000);
    blocks[2] = calloc(3, 100);
    blocks[3] = aligned_alloc(256, 512);
    blocks[4] = reallocarray(malloc(1), 10, 100);
    blocks[5] = valloc(100);
    CHECK(!posix_memalign(&blocks[6], 64, 100));
}

#else

int main(int argc, char **argv) {
    CHECK(argc == 2);
    const int modes[] = {RTLD_NOW, RTLD_LAZY};
    for (int mode = 0; mode < 2; mode++) {
        void *plugin = dlopen(argv[1], modes[mode] | RTLD_DEEPBIND), *blocks[7];
        CHECK(plugin);
        void (*exchange)(char *, void **) = dlsym(plugin, "exchange");
        exchange(strdup("larder"), blocks);
        CHECK(!strcmp(blocks[1], "larder") && is_glibcs_heap_unused());
        for (int i = 0; i < 7; i++) {
            CHECK(malloc_usable_size(blocks[i]) >= 100);
            free(blocks[i]);
        }
        CHECK(!dlclose(plugin));
    }
}

#endif
