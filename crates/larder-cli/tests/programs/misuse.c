/* Commits the misuse that its argument names, and carries on. */
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static char *load_texture(void) { return malloc(21); }
static void unload_texture(char *texture) { free(texture); }
static void release(char *texture) { free(texture); }

static void *free_twice(void *texture) {
    unload_texture(texture);
    release(texture);
    return NULL;
}

static void run_on_a_small_stack(void *(*job)(void *), void *argument) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 128 << 10);
    if (pthread_create(&thread, &attributes, job, argument) == 0) {
        pthread_join(thread, NULL);
    }
}

int main(int argc, char **argv) {
    const char *misuse = argv[argc - 1];
    char *texture = load_texture();
    memset(texture, 1, malloc_usable_size(texture));
    if (!strcmp(misuse, "twice")) {
        free_twice(texture);
    } else if (!strcmp(misuse, "small_stack")) {
        run_on_a_small_stack(free_twice, texture);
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
