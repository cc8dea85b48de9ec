// A program with no Larder of its own, whose two plugins each hold a copy.
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static int failure(const char *what) { return fprintf(stderr, "%s\n", what), 1; }

static char *note_from(void *plugin) {
    char *(*note)(void);
    *(void **)&note = dlsym(plugin, "plugin_note");
    return note();
}

int main(int count, char **arguments) {
    if (count != 3) return failure("usage: arenas_bare_host PLUGIN PLUGIN");
    void *first = dlopen(arguments[1], RTLD_NOW), *second = dlopen(arguments[2], RTLD_NOW);
    if (first == NULL || second == NULL) return failure(dlerror());
    char *earliest = note_from(first);
    dlclose(first);
    char *latest = note_from(second);
    dlclose(second);
    if (latest != earliest - 32) return failure("the plugins have separate frame arenas");
    if (dlopen(arguments[2], RTLD_NOW | RTLD_NOLOAD) != NULL) return failure("a guest stays loaded");
    return strcmp(earliest, latest) != 0;
}
