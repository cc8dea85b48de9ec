/* A game whose small blocks have one habit for each line. The argument multiplies them. */
#include "graphics.h"

static void label(void) { free(malloc(50)); }

static void *list_entry(void) { return malloc(24); }

static void *bullet(void) { return malloc(72); }

static void *event(void) { return malloc(40); }

static void cull(void) {
    void *visible = NULL;
    for (int size = 16; size <= 4096; size *= 2) visible = realloc(visible, size);
    free(visible);
}

/* Half of its blocks last for three frames, so no arena suits it. */
static void *message(int size) { return malloc(size); }

static void upload(void) { free(malloc(20000)); }

int main(int count, char **arguments) {
    const int times = atoi(arguments[1]);
    void **list = calloc(15 * times, sizeof *list), **events = calloc(8 * times, sizeof *events);
    void **bullets = calloc(1000 * times, sizeof *bullets), **messages = calloc(12 * times, sizeof *messages);
    for (int frame = 0; frame < 1000; frame++) {
        for (int i = 0; i < 30 * times; i++) label();
        for (int i = 0; i < 15 * times; i++) list[i] = list_entry();
        for (int i = 0; i < 15 * times; i++) free(list[i]);
        for (int i = 0; i < times; i++) cull();
        for (int i = 0; i < 8 * times; i++) {
            free(events[i]);
            events[i] = event();
        }
        for (int i = 0; i < 10 * times; i++) {
            void **slot = &bullets[frame % 100 * 10 * times + i];
            free(*slot);
            *slot = bullet();
        }
        for (int i = 0; i < 8 * times; i++) {
            void *made = message(16 + i % 5 * 16), **slot = &messages[frame % 3 * 4 * times + i / 2];
            free(i % 2 ? made : *slot);
            if (i % 2 == 0) *slot = made;
        }
        upload();
        usleep(1000);
        SDL_RenderPresent(A);
    }
}
