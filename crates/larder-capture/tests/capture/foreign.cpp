// Needs no headers or libraries, so that it links for any system.
#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT
#endif

static volatile int calls;

extern "C" __attribute__((noinline)) void show() { calls = 1; }

namespace game {
struct Wave {
    __attribute__((always_inline)) static void spawn() { show(); }
};

__attribute__((always_inline)) inline void attack() { Wave::spawn(); }

EXPORT __attribute__((noinline)) void update(int frame) {
    calls = frame;
    attack();
    calls = 2;
}
} // namespace game

__attribute__((noinline)) static void hidden() { show(); }

extern "C" void start() {
    game::update(calls);
    hidden();
}
