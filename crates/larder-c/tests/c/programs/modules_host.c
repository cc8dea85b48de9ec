// Reloads each plugin that its arguments name, and passes blocks to and fro.
#include "check.h"

#include <dlfcn.h>

static void pass_blocks(const char *path) {
    void *plugin = dlopen(path, RTLD_NOW);
    CHECK(plugin != NULL);
    CHECK_OK(larder_check_modules());
    char *(*resize)(char *, size_t, size_t);
    *(void **)&resize = dlsym(plugin, "guest_resize");

    char *ours = memset(larder_alloc_aligned(100, 1), 3, 100), *theirs = resize(NULL, 0, 50);
    ours = resize(ours, 100, 300000);
    CHECK(larder_heap_contains(ours) && ours[99] == 3 && ours[100] == 7 && ours[299999] == 7);
    resize(ours, 300000, 0);

    CHECK(dlclose(plugin) == 0 && dlopen(path, RTLD_NOW | RTLD_NOLOAD) == NULL);
    theirs = larder_realloc(theirs, 5000);
    CHECK(theirs != NULL && theirs[49] == 7);
    larder_free(theirs);
}

int main(int count, char **arguments) {
    CHECK_OK(larder_set_level(LARDER_LEVEL_FULL));
    larder_usage guest = LARDER_INIT(larder_usage), total = LARDER_INIT(larder_usage);
    for (int index = 1; index < count; index++) {
        for (int load = 0; load < 20; load++) {
            const uint64_t earlier = guest.allocations;
            pass_blocks(arguments[index]);
            CHECK_OK(larder_category_stats(larder_category_named("Guest"), &guest));
            CHECK_OK(larder_total_stats(&total));
            CHECK(guest.allocations > earlier && total.allocations == total.frees);
            CHECK(total.live_blocks == 0 && total.live_bytes == 0);
        }
    }
    CHECK_OK(larder_heap_check());
}
