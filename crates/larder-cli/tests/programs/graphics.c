/* Stands in for SDL (2 or 3, by -DSDL), GLX, EGL and Vulkan. -DID tells copies apart. */
#include "graphics.h"

/* If set, the next present calls it first, as a real one calls the layer below. */
void (*inside_next_present)(void);

static void arrive(const char *name, bool arguments_are_right) {
    CHECK(arguments_are_right);
    int before = errno;
    void (*inside)(void) = inside_next_present;
    inside_next_present = NULL;
    if (inside) inside();
    errno = before + MARK(ID, name);
}

#define ARRIVE(condition) arrive(__func__, condition)

#if SDL == 3
bool SDL_RenderPresent(void *a) { return ARRIVE(a == A), true; }
bool SDL_GL_SwapWindow(void *a) { return ARRIVE(a == A), false; }
#else
void SDL_RenderPresent(void *a) { ARRIVE(a == A); }
void SDL_GL_SwapWindow(void *a) { ARRIVE(a == A); }
#endif
SdlStatus SDL_UpdateWindowSurface(void *a) { return ARRIVE(a == A), -1; }
SdlStatus SDL_UpdateWindowSurfaceRects(void *a, void *b, int n) {
    return ARRIVE(a == A && b == B && n == COUNT), 0;
}
void glXSwapBuffers(void *a, void *b) { ARRIVE(a == A && b == B); }
unsigned eglSwapBuffers(void *a, void *b) { return ARRIVE(a == A && b == B), 1; }
unsigned eglSwapBuffersWithDamageKHR(void *a, void *b, void *c, int n) {
    return ARRIVE(a == A && b == B && c == C && n == COUNT), 0;
}
unsigned eglSwapBuffersWithDamageEXT(void *a, void *b, void *c, int n) {
    return ARRIVE(a == A && b == B && c == C && n == COUNT), 1;
}
int vkQueuePresentKHR(void *a, void *b) { return ARRIVE(a == A && b == B), -1000001004; }

static void *find(const char *name) {
#define FIND(function) if (name && !strcmp(name, #function)) return function;
    PRESENTS(FIND) GETTERS(FIND) FIND(puts)
    return NULL;
}

void *SDL_GL_GetProcAddress(const char *name) { return eglGetProcAddress(name); }
void *SDL_EGL_GetProcAddress(const char *name) { return find(name); }
void *glXGetProcAddress(const char *name) { return find(name); }
void *glXGetProcAddressARB(const char *name) { return find(name); }
void *eglGetProcAddress(const char *name) { return find(name); }
void *vkGetInstanceProcAddr(void *a, const char *name) { return a == A ? find(name) : NULL; }
void *vkGetDeviceProcAddr(void *a, const char *name) { return a == A ? find(name) : NULL; }
