// Unoptimised, each of these lines is more than a dozen calls away from `malloc`, or has a wrapper
// whose symbol is hard to read. With -DPLUGIN it is a plugin for reload.c.
#include <memory>
#include <vector>

struct Enemy {
    char state[400];
};

extern "C" void *update() {
    for (int i = 0; i < 100; i++) {
        auto enemy = std::make_shared<Enemy>(); // caller
        using Grid = std::vector<std::vector<std::vector<int>>>;
        Grid grid(1, {{1, 2, 3}}), copy = grid; // caller
    }
    return nullptr;
}

#ifndef PLUGIN
int main() { update(); }
#endif
