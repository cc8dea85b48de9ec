// Prints the return addresses of two calls, as offsets in its own file.
#include <cstdio>

extern "C" char __executable_start;

extern "C" __attribute__((noinline)) void show() {
    std::printf("%td\n", (char *)__builtin_return_address(0) - &__executable_start);
}

namespace game {
__attribute__((always_inline)) inline void spawn(int) { show(); }

__attribute__((noinline)) void update(int frame) { spawn(frame); }
} // namespace game

__attribute__((noinline)) static void hidden() { show(); }

int main(int count, char **) {
    game::update(count);
    hidden();
}

#ifdef DROPPED
void dropped() { asm(".skip 20000"); }
#endif
