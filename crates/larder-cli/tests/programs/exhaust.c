/* Runs out of memory in several sizes. Each round must get at least argv[1] MiB, and under argv[2]. */
#include "check.h"

int main(int argc, char **argv) {
    CHECK(argc == 3 && is_larders("malloc"));
    const size_t sizes[] = {4000, 100000, 3 * MIB, 512, 4000};
    for (int round = 0; round < 5; round++) {
        void **list = NULL, **block;
        size_t total = 0;
        for (errno = 0; (block = malloc(sizes[round])); list = block) {
            *block = list;
            total += sizes[round];
            CHECK(total < atoi(argv[2]) * MIB);
        }
        CHECK(errno == ENOMEM);
        CHECK(total >= atoi(argv[1]) * MIB);
        for (; list; list = block) {
            block = *list;
            free(list);
        }
    }
    churn();
}
