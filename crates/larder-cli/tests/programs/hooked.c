/* Presents four frames, one in each way, with the library that graphics.c makes. It needs no C++
   compiler, so it can be built for other processors. */
#include "graphics.h"

typedef unsigned Swap(void *, void *, void *, int);
static const char NAME[] = "eglSwapBuffersWithDamageEXT";

__attribute__((noinline)) void play(Swap *swap) {
    free(malloc(1234));
    errno = 0;
    CHECK(swap(A, B, C, COUNT) == 1 && errno == MARK(1, NAME));
}

int main(void) {
    play(eglSwapBuffersWithDamageEXT);
    play(dlsym(dlopen("./graphics.so", RTLD_NOW), NAME));
    play(eglGetProcAddress(NAME));
    play(vkGetDeviceProcAddr(A, NAME));
    /* Other names pass through, with the program as the caller. */
    CHECK(dlsym(RTLD_NEXT, "malloc") == malloc && !dlsym(RTLD_DEFAULT, "no_such_function"));
}
