// Loads and unloads the plugin that its argument names, on a thread that outlives it.
#define _GNU_SOURCE
#include "check.h"

#include <dlfcn.h>
#include <pthread.h>

static void *reload(void *path) {
    for (int round = 0; round < 3; round++) {
        void *plugin = dlopen(path, RTLD_NOW | RTLD_LOCAL), *(*work)(larder_scratch_mark_t, char *);
        larder_status (*reset)(void);
        CHECK(plugin != NULL);
        *(void **)&work = dlsym(plugin, "plugin_work");
        *(void **)&reset = dlsym(plugin, "plugin_reset");
        CHECK_OK(reset());
        larder_pool_figures figures = LARDER_INIT(larder_pool_figures);
        CHECK_OK(larder_frame_stats(&figures));
        CHECK(figures.used == (round == 0 ? 0 : 48));

        larder_scratch_mark_t mark = larder_scratch_mark();
        char *ours = larder_frame_alloc(16, 16), *theirs = work(mark, larder_scratch_alloc(16, 16));
        CHECK(larder_scratch_release(mark) == LARDER_STALE);
        CHECK(dlclose(plugin) == 0 && dlopen(path, RTLD_NOW | RTLD_NOLOAD) == NULL);
        CHECK(theirs == ours - 32 && strcmp(theirs, "from the plugin") == 0);
    }
    return NULL;
}

int main(int count, char **arguments) {
    pthread_t thread;
    CHECK(count == 2 && pthread_create(&thread, NULL, reload, arguments[1]) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
}
