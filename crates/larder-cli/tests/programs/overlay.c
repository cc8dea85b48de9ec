/* Wraps a present call, as an overlay does, in a library or in the program itself. */
#include "graphics.h"

unsigned eglSwapBuffers(void *a, void *b) {
    int before = errno;
    unsigned (*next)(void *, void *) = dlsym(SCOPE, "eglSwapBuffers");
    CHECK(next && next != eglSwapBuffers);
    dprintf(2, "wrapped\n");
    errno = before;
    return next(a, b);
}

int main(void) {
    for (int i = 0; i < 4; i++) CHECK(eglSwapBuffers(A, B) == 1);
    printf("4");
}
