/* The calls that graphics.c stands in for. Each argument has one right value, which it checks. */
#include "check.h"
#include <stdbool.h>

#define A ((void *)0x1111222233334444)
#define B ((void *)0x5555666677778888)
#define C ((void *)0x1999aaaabbbbcccc)
#define COUNT 77

#if SDL == 3
typedef bool SdlStatus;
typedef bool SdlPresented;
#else
typedef int SdlStatus;
typedef void SdlPresented;
#endif

SdlPresented SDL_RenderPresent(void *);
SdlPresented SDL_GL_SwapWindow(void *);
SdlStatus SDL_UpdateWindowSurface(void *);
SdlStatus SDL_UpdateWindowSurfaceRects(void *, void *, int);
void glXSwapBuffers(void *, void *);
unsigned eglSwapBuffers(void *, void *);
unsigned eglSwapBuffersWithDamageKHR(void *, void *, void *, int);
unsigned eglSwapBuffersWithDamageEXT(void *, void *, void *, int);
int vkQueuePresentKHR(void *, void *);

void *SDL_GL_GetProcAddress(const char *);
void *SDL_EGL_GetProcAddress(const char *);
void *glXGetProcAddress(const char *);
void *glXGetProcAddressARB(const char *);
void *eglGetProcAddress(const char *);
void *vkGetInstanceProcAddr(void *, const char *);
void *vkGetDeviceProcAddr(void *, const char *);

#define PRESENTS(X)                                                                          \
    X(SDL_RenderPresent) X(SDL_GL_SwapWindow) X(SDL_UpdateWindowSurface)                     \
    X(SDL_UpdateWindowSurfaceRects) X(glXSwapBuffers) X(eglSwapBuffers)                      \
    X(eglSwapBuffersWithDamageKHR) X(eglSwapBuffersWithDamageEXT) X(vkQueuePresentKHR)
#define GETTERS(X)                                                                           \
    X(SDL_GL_GetProcAddress) X(SDL_EGL_GetProcAddress) X(glXGetProcAddress)                  \
    X(glXGetProcAddressARB) X(eglGetProcAddress) X(vkGetInstanceProcAddr) X(vkGetDeviceProcAddr)

/* A present adds its library's ID and its name's length to errno, which shows who was reached. */
#define MARK(id, name) ((id) * 100 + (int)strlen(name))
