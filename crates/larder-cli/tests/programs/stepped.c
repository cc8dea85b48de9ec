/* A game that plays only as far as each line of its input says, so that a test can watch it.
   `play N` is N frames in the menu. `level N` is N frames of a level, which leaves 1,000 bytes behind
   in each. `spike` is one busy frame. */
#include "graphics.h"
#include <sys/resource.h>

#define OWN_FRAME __attribute__((noinline))

void *volatile kept;

OWN_FRAME void draw_label(void) { free(kept = malloc(64)); }
OWN_FRAME void mix_audio(void) { free(kept = malloc(256)); }
OWN_FRAME void find_path(void) { free(kept = malloc(128)); }
OWN_FRAME void spawn_enemy(void) { kept = malloc(1000); }
OWN_FRAME void *load_terrain(void) { return malloc(1 << 20); }

OWN_FRAME void end_frame(void) {
    for (int i = 0; i < 5; i++) draw_label();
    mix_audio();
    usleep(200);
    SDL_RenderPresent(A);
}

OWN_FRAME void play_level(int frames) {
    void *terrain = load_terrain();
    while (frames-- > 0) {
        spawn_enemy();
        if (frames == 0) free(terrain);
        end_frame();
    }
}

int main(void) {
    char line[64];
    int frames;
    CHECK(!setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}));
    while (fgets(line, sizeof line, stdin)) {
        if (sscanf(line, "play %d", &frames) == 1)
            while (frames-- > 0) end_frame();
        if (sscanf(line, "level %d", &frames) == 1) play_level(frames);
        if (!strcmp(line, "spike\n")) {
            for (int i = 0; i < 900; i++) find_path();
            end_frame();
        }
        if (!strcmp(line, "crash\n")) *(volatile int *)NULL = 0;
        if (sscanf(line, "exit %d", &frames) == 1) return frames;
    }
}
