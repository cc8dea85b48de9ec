// Loads each plugin that it is given, calls it and unloads it. After a path comes what happens to
// the file: `unlink` as soon as it is loaded, or a shell command afterwards.
#ifdef ENTRY
#include <stdlib.h>

static void *ENTRY(void) { return malloc(100000); }

void *update(void) { return ENTRY(); }
#else
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int count, char **arguments) {
    for (int i = 1; i + 1 < count; i += 2) {
        void *plugin = dlopen(arguments[i], RTLD_NOW);
        int is_unlinked = strcmp(arguments[i + 1], "unlink") == 0;
        if (!plugin || (is_unlinked && unlink(arguments[i]))) return 1;
        ((void *(*)(void))dlsym(plugin, "update"))();
        if (dlclose(plugin) || (!is_unlinked && system(arguments[i + 1]))) return 2;
    }
}
#endif
