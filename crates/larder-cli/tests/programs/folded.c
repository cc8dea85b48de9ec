// The two spawners compile to the same code, which the linker folds into one.
#include <stdlib.h>

void *volatile last;

void spawn_enemy(void) { last = malloc(400); }

void spawn_bullet(void) { last = malloc(400); }

int main(void) {
    for (int i = 0; i < 10; i++) spawn_enemy();
    for (int i = 0; i < 300; i++) spawn_bullet();
}
