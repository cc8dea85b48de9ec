/* Takes memory in the ways that its arguments name, each followed by a size in MiB. */
#include "check.h"
#include <sys/mman.h>
#include <unistd.h>

static void *blocks[1 << 16], *mapping;
static size_t count, mapped;

static void allocate(size_t total, size_t each, int is_written) {
    for (size_t done = 0; done < total; done += each) {
        CHECK(blocks[count] = malloc(each));
        if (is_written) memset(blocks[count], 1, each);
        count++;
    }
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i += 2) {
        const char *step = argv[i];
        size_t size = (size_t)atoi(argv[i + 1]) << 20;
        if (!strcmp(step, "huge")) allocate(size, size, 1);
        if (!strcmp(step, "small")) allocate(size, 4096, 1);
        if (!strcmp(step, "untouched")) allocate(size, size, 0);
        if (!strcmp(step, "untouched-large")) allocate(size, 4 << 20, 0);
        if (!strcmp(step, "free"))
            while (count) free(blocks[--count]);
        if (!strcmp(step, "map")) {
            mapping = mmap(NULL, mapped = size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            memset(mapping, 1, size);
        }
        if (!strcmp(step, "unmap")) munmap(mapping, mapped);
        if (!strcmp(step, "wait")) usleep(600000);
    }
}
