// Chooses the guard level, and has a plugin with its own copy of Larder misuse the heap.
#include "check.h"

#include <dlfcn.h>

int main(int argc, char **argv) {
    CHECK(argc == 2);
    CHECK_OK(larder_set_level(LARDER_LEVEL_GUARD));
    void *plugin = dlopen(argv[1], RTLD_NOW);
    CHECK(plugin != NULL);

    void *(*their_alloc)(size_t);
    int (*commit_misuse)(void);
    *(void **)&their_alloc = dlsym(plugin, "larder_alloc");
    *(void **)&commit_misuse = dlsym(plugin, "commit_misuse");
    CHECK(their_alloc != NULL && their_alloc != larder_alloc);

    uint64_t faults = (uint64_t)commit_misuse();
    larder_tracker_figures figures = {.struct_size = sizeof figures};
    CHECK_OK(larder_tracker_stats(&figures));
    CHECK(figures.faults == faults);
}
