/* Takes 48 MiB from the system by itself. With an argument, it also takes 8 MiB from the heap. */
#include "check.h"
#include <sys/mman.h>

int main(int argc, char **argv) {
    size_t heap = argc > 1 ? 8 * MIB : 100;
    memset(malloc(heap), 1, heap);
    void *own = mmap(NULL, 48 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(own != MAP_FAILED);
    memset(own, 1, 48 * MIB);
}
