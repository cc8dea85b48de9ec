/* glibc's calls for tuning and inspecting its heap act on Larder's. */
#include "check.h"
#include <sys/resource.h>

static size_t in_use(void) {
    struct mallinfo2 info = mallinfo2();
    CHECK(info.arena == info.uordblks + info.fordblks);
    return info.uordblks + info.hblkhd;
}

static int is_near(size_t bytes, size_t expected) {
    return bytes + 2 * MIB > expected && bytes < expected + expected / 8 + 2 * MIB;
}

static size_t number_after(const char *text, const char *label) {
    const char *found = strstr(text, label);
    CHECK(found);
    return strtoull(found + strlen(label), NULL, 10);
}

static void figures(void) {
    enum { COUNT = 4096 };
    static void *blocks[COUNT];
    size_t before = in_use();
    for (int i = 0; i < COUNT; i++) CHECK((blocks[i] = malloc(4096)) != NULL);
    char *huge = malloc(100 * MIB);
    CHECK(huge && is_near(in_use() - before, 116 * MIB));
    CHECK(mallinfo().uordblks == mallinfo2().uordblks && is_glibcs_heap_unused());

    static char text[1024];
    FILE *stream = fmemopen(text, sizeof text, "w"), *errors = stderr;
    CHECK(malloc_info(1, stream) == -1 && errno == EINVAL && !malloc_info(0, stream));
    stderr = stream;
    malloc_stats();
    stderr = errors;
    CHECK(!fclose(stream) && strstr(text, "</malloc>"));
    size_t system = number_after(text, "\"current\" size=\"") + mallinfo2().hblkhd;
    CHECK(system >= 116 * MIB && is_near(number_after(text, "in use bytes     ="), in_use()));

#ifdef LINKED /* Only a program that was linked long ago can call cfree. */
    void (*cfree)(void *) = free;
#else
    void (*cfree)(void *) = dlsym(RTLD_DEFAULT, "cfree");
#endif
    for (int i = 0; i < COUNT; i++) cfree(blocks[i]);
    cfree(huge);
    CHECK(is_near(in_use(), before));
}

static long faults_in_filling(size_t size) {
    struct rusage before, after;
    getrusage(RUSAGE_SELF, &before);
    char *block = malloc(size);
    CHECK(block);
    memset(block, 1, size);
    getrusage(RUSAGE_SELF, &after);
    free(block);
    return after.ru_minflt - before.ru_minflt;
}

static void keeping(void) {
    CHECK(mallopt(M_MMAP_THRESHOLD, 32 * MIB) && !mallopt(M_MMAP_THRESHOLD, 33 * MIB));
    CHECK(!mallopt(M_PERTURB, 1) && !mallopt(1234, 0) && mallopt(M_ARENA_MAX, 1));
    CHECK(mallopt(M_MMAP_MAX, 0) && mallopt(M_TRIM_THRESHOLD, -1));
    /* Both are live at once, or the huge block would take over the other's pages. */
    char *large = malloc(40 * MIB);
    CHECK(large);
    memset(large, 1, 40 * MIB);
    faults_in_filling(100 * MIB);
    free(large);
    /* Unused memory would go back meanwhile. The churn keeps a few MiB in use. */
    for (int tick = 0; tick < 100; tick++) {
        churn();
        usleep(100000);
    }
    CHECK(mallinfo2().fordblks >= 130 * MIB && faults_in_filling(100 * MIB) < 10);
    CHECK(malloc_trim(0) && mallinfo2().fordblks < 8 * MIB);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    strcmp(argv[1], "figures") ? keeping() : figures();
}
