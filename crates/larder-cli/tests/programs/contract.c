/* The malloc contract. The argument names the part to check. */
#include "check.h"

static const size_t SIZES[] = {0, 1, 8, 15, 16, 17, 100, 4096, 65536, 65537, MIB, 70 * MIB};
static const size_t IMPOSSIBLE[] = {SIZE_MAX, SIZE_MAX - 15, SIZE_MAX - 4096, SIZE_MAX / 2 + 1, SIZE_MAX / 2};
#define EACH(item, array) \
    for (size_t i_ = 0, item; i_ < sizeof array / sizeof *array && (item = array[i_], 1); i_++)
#define REFUSED(call, error) do { errno = 0; CHECK(!(call)); CHECK(errno == error); } while (0)

static void exports(void) {
    const char *names[] = {
        "malloc", "free", "calloc", "realloc", "aligned_alloc", "posix_memalign", "memalign", "valloc",
        "pvalloc", "malloc_usable_size", "free_sized", "free_aligned_sized", "malloc_trim", "__libc_malloc",
        "__libc_free", "__libc_calloc", "__libc_realloc", "__libc_memalign", "__libc_valloc", "__libc_pvalloc"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) CHECK(is_larders(names[i]));
    char *text = reallocarray(strdup("larder"), 1000, 10);
    CHECK(text && !strcmp(text, "larder") && malloc_usable_size(text) >= 10000);
    free(text);
    CHECK(is_glibcs_heap_unused());
}

static void alignment(void) {
    EACH(size, SIZES) {
        void *block = malloc(size);
        CHECK(is_aligned(block, 16) && malloc_usable_size(block) >= size);
        memset(block, 1, malloc_usable_size(block));
        free(block);
        for (size_t align = 1; align <= 64 * MIB; align *= 2) {
            void *blocks[] = {aligned_alloc(align, size), memalign(align, size), NULL};
            CHECK(posix_memalign(&blocks[2], align < 8 ? 8 : align, size) == 0);
            for (int i = 0; i < 3; i++) {
                CHECK(is_aligned(blocks[i], align < 16 ? 16 : align));
                CHECK(malloc_usable_size(blocks[i]) >= size);
                free(blocks[i]);
            }
        }
    }
    size_t page = sysconf(_SC_PAGESIZE);
    CHECK(is_aligned(valloc(1), page) && is_aligned(memalign(3000, 1), 4096));
    void *pages = pvalloc(page + 1);
    CHECK(is_aligned(pages, page) && malloc_usable_size(pages) >= 2 * page);
}

static void zero_sizes(void) {
    void *blocks[] = {malloc(0), malloc(0), calloc(0, 5), calloc(5, 0), realloc(NULL, 0), aligned_alloc(64, 0)};
    for (int i = 0; i < 6; i++) {
        CHECK(blocks[i]);
        for (int j = 0; j < i; j++) CHECK(blocks[i] != blocks[j]);
    }
    free(NULL);
    CHECK(malloc_usable_size(NULL) == 0);
    /* Under the test's limit, this runs out unless each block is freed. */
    for (int i = 0; i < 1000; i++) {
        void *block = malloc(MIB);
        CHECK(block && !realloc(block, 0));
    }
}

static void contents(void) {
    EACH(from, SIZES) {
        free(memset(malloc(from), 0xff, from));
        void *zeroed = calloc(1, from);
        CHECK(holds(zeroed, 0, from));
        free(zeroed);
        EACH(to, SIZES) if (to) {
            void *block = realloc(memset(aligned_alloc(256, from), 7, from), to);
            CHECK(is_aligned(block, 16) && holds(block, 7, from < to ? from : to));
            free(block);
        }
    }
}

static void refusals(void) {
    void *kept = memset(malloc(100), 9, 100), *out = kept;
    EACH(size, IMPOSSIBLE) {
        REFUSED(malloc(size), ENOMEM);
        REFUSED(calloc(1, size), ENOMEM);
        REFUSED(calloc(size, 4), ENOMEM);
        REFUSED(realloc(kept, size), ENOMEM);
        REFUSED(aligned_alloc(4096, size), ENOMEM);
        REFUSED(memalign(4096, size), ENOMEM);
        REFUSED(valloc(size), ENOMEM);
        REFUSED(pvalloc(size), ENOMEM);
        CHECK(posix_memalign(&out, 64, size) == ENOMEM);
    }
    REFUSED(aligned_alloc(0, 8), EINVAL);
    REFUSED(aligned_alloc(24, 8), EINVAL);
    REFUSED(memalign(SIZE_MAX, 8), EINVAL);
    REFUSED(aligned_alloc(SIZE_MAX / 2 + 1, 8), ENOMEM);
    CHECK(posix_memalign(&out, 0, 8) == EINVAL && posix_memalign(&out, 2, 8) == EINVAL);
    CHECK(posix_memalign(&out, 24, 8) == EINVAL);
    CHECK(out == kept && holds(kept, 9, 100));
    churn();
}

static void errno_kept(void) {
    EACH(size, SIZES) {
        errno = EDOM;
        free(realloc(calloc(1, size), 2 * size + 1));
        CHECK(errno == EDOM);
    }
}

static void wrong_sizes(void) {
    void (*sized)(void *, size_t) = dlsym(RTLD_DEFAULT, "free_sized");
    void (*aligned_sized)(void *, size_t, size_t) = dlsym(RTLD_DEFAULT, "free_aligned_sized");
    EACH(size, SIZES) EACH(claimed, SIZES) {
        sized(malloc(size), claimed);
        aligned_sized(aligned_alloc(64, size), 4096, claimed);
        void *block = malloc(claimed);
        CHECK(block && malloc_usable_size(block) >= claimed);
        free(block);
    }
    churn();
}

static size_t resident(void) {
    size_t pages;
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fscanf(file, "%*u %zu", &pages) == 1 && !fclose(file));
    return pages * sysconf(_SC_PAGESIZE);
}

static void trim(void) {
    static void *blocks[8192];
    for (int i = 0; i < 8192; i++) blocks[i] = memset(malloc(4096), 1, 4096);
    size_t full = resident();
    for (int i = 0; i < 8192; i++) free(blocks[i]);
    CHECK(malloc_trim(0) == 1);
    CHECK(resident() + 24 * MIB < full);
}

int main(int argc, char **argv) {
    CHECK(errno == 0 && argc == 2 && is_larders("malloc"));
#define PART(name) if (!strcmp(argv[1], #name)) return name(), 0;
    PART(exports) PART(alignment) PART(zero_sizes) PART(contents)
    PART(refusals) PART(errno_kept) PART(wrong_sizes) PART(trim)
    return 2;
}
