// Reloads a plugin, and prints whether its `new` reached Larder and whether it was unloaded.
#include <larder/new.hpp>
#include <larder/operators.hpp>

#include "../check.h"

#include <dlfcn.h>
#include <string>

#ifdef WITH_OPERATORS
LARDER_DEFINE_OPERATORS()
#endif

int main(int, char **arguments) {
    const std::string path = arguments[1];
    for (int load = 0; load < 2; ++load) {
        void *plugin = dlopen(path.c_str(), RTLD_NOW);
        CHECK(plugin);
        const bool uses_heap = reinterpret_cast<bool (*)()>(dlsym(plugin, "plugin_uses_heap"))();
        int *result = reinterpret_cast<int *(*)()>(dlsym(plugin, "plugin_work"))();
        CHECK(dlclose(plugin) == 0);
        const bool stays = dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD);
        CHECK(*result == 1100);
        larder::Delete(result);
        std::printf("%s %s\n", uses_heap ? "larder" : "system", stays ? "stays" : "unloaded");
    }
}
