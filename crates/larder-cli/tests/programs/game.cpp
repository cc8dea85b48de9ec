// A game of 200 frames with the usual habits. -DLATER is a later commit, which shifts every line of
// the code, mends the leak and adds a tooltip.
extern "C" {
#include "graphics.h"
}
#include <memory>
#include <string>
#include <vector>

#ifdef LATER
#line 500
#endif
#define APART __attribute__((noinline))

struct Bullet {
    char state[72];
};
struct Replay {
    char input[200];
};

static std::unique_ptr<Bullet> bullets[64];
static std::unique_ptr<Replay> replays[200];
static std::vector<std::string> assets;
const void *volatile seen;

APART void load_assets() {
    for (int i = 0; i < 5000; i++) assets.push_back(std::string(100, 'a'));
}

APART void draw_label(int length) {
    std::string label(length, 'x');
    seen = label.data();
}

APART void draw_tooltip() {
    std::string tooltip(300, 'x');
    seen = tooltip.data();
}

APART void cull() {
    std::vector<int> visible;
    for (int i = 0; i < 1000; i++) visible.push_back(i);
    seen = visible.data();
}

APART void fire(int slot) { bullets[slot % 64] = std::make_unique<Bullet>(); }

APART void record_input(int frame) { replays[frame] = std::make_unique<Replay>(); }

int main() {
    load_assets();
    for (int frame = 0; frame < 200; frame++) {
        for (int i = 0; i < 20; i++) draw_label(40 + i);
        cull();
        for (int i = 0; i < 4; i++) fire(frame * 4 + i);
#ifdef LATER
        for (int i = 0; i < 7; i++) draw_tooltip();
#else
        record_input(frame);
#endif
        usleep(1000);
        SDL_RenderPresent(A);
    }
}
