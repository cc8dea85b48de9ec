/* Commits the misuse that its argument names, and carries on. */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static char *load_texture(void) { return malloc(21); }
static void unload_texture(char *texture) { free(texture); }
static void release(char *texture) { free(texture); }

int main(int argc, char **argv) {
    const char *misuse = argv[argc - 1];
    char *texture = load_texture();
    memset(texture, 1, malloc_usable_size(texture));
    if (!strcmp(misuse, "twice")) {
        unload_texture(texture);
        release(texture);
    } else if (!strcmp(misuse, "foreign")) {
        release(mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    } else if (!strcmp(misuse, "interior")) {
        release(texture + 4);
    } else if (!strcmp(misuse, "after")) {
        texture[21] = 0;
        release(texture);
    } else if (!strcmp(misuse, "before")) {
        texture[-1] = 0;
        release(texture);
    } else if (!strcmp(misuse, "stale")) {
        unload_texture(texture);
        memset(texture + 8, 0, 4);
    } else {
        release(texture);
    }
    puts("survived");
    return 0;
}
