/* Shared by the test programs. A failed check names its line and exits with 1. */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(condition)                                               \
    do {                                                               \
        if (!(condition)) {                                            \
            dprintf(2, "%s:%d: %s\n", __FILE__, __LINE__, #condition); \
            _exit(1);                                                  \
        }                                                              \
    } while (0)

#define MIB ((size_t)1 << 20)

/* Part of the name of the file that defines malloc. */
#ifndef PROVIDER
#define PROVIDER "liblarder_malloc"
#endif

static inline int is_larders(const char *symbol) {
    Dl_info info;
    return dladdr(dlsym(RTLD_DEFAULT, symbol), &info) &&
           (strstr(info.dli_fname, PROVIDER) || strstr(info.dli_fname, "/proc/self/fd"));
}

#ifndef __cplusplus
static inline int is_glibcs_heap_unused(void) {
    void *glibc = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);
    struct mallinfo info = ((struct mallinfo(*)(void))dlsym(glibc, "__libc_mallinfo"))();
    return info.arena == 0 && info.hblkhd == 0;
}
#endif

static inline int is_aligned(const void *block, size_t align) {
    return block && (uintptr_t)block % align == 0;
}

static inline int holds(const void *block, int byte, size_t size) {
    for (size_t i = 0; i < size; i++)
        if (((const unsigned char *)block)[i] != byte) return 0;
    return 1;
}

/* Allocates, checks and frees blocks of many sizes. */
static inline void churn(void) {
    enum { COUNT = 200 };
    void *blocks[COUNT];
    for (int i = 0; i < COUNT; i++) {
        CHECK((blocks[i] = malloc(8 + i * i * 3)) != NULL);
        memset(blocks[i], i, 8);
    }
    for (int i = 0; i < COUNT; i++) {
        CHECK(holds(blocks[i], i, 8));
        free(blocks[i]);
    }
}
