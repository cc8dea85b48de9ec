/* A C program that opens a plug-in locally, calls its `run` and closes it, on a new thread. */
#include "check.h"
#include <pthread.h>

static void *host(void *path) {
    void *plugin = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    CHECK(plugin);
    int (*run)(void) = dlsym(plugin, "run");
    CHECK(run() == 0);
    CHECK(!dlerror() && !dlclose(plugin));
    return NULL;
}

int main(int argc, char **argv) {
    CHECK(argc == 2 && is_larders("malloc"));
    CHECK(!dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NOLOAD));
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, host, argv[1]) && !pthread_join(thread, NULL));
}
