// loader PLUGIN [unchecked]
//
// Has a plugin make a block, unless it is refused: then the exit code is 3.
#include <dlfcn.h>
#include <larder.h>
#include <stdio.h>

// The start of the engine's `Module`.
struct module {
    uint32_t build;
    void *(*make)(size_t count, uint8_t fill);
};

int main(int count, char **arguments) {
    void *plugin = dlopen(arguments[1], RTLD_NOW);
    if (plugin == NULL) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    if (count == 2 && larder_check_modules() == LARDER_ABI_MISMATCH) {
        fprintf(stderr, "%s\n", larder_last_message());
        dlclose(plugin);
        return larder_check_modules() == LARDER_OK ? 3 : 1;
    }
    const struct module *module = dlsym(plugin, "module");
    void *block = module->make(4, 7);
    dlclose(plugin);
    if (!larder_heap_contains(block)) return 1;
    larder_free(block);
    return 0;
}
