// As much of <dlfcn.h> as the programs use.
#ifndef DLFCN_H
#define DLFCN_H

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

enum { RTLD_LOCAL = 0, RTLD_NOW = 1, RTLD_NOLOAD = 2 };

static inline void *dlopen(const char *path, int flags) {
    return flags & RTLD_NOLOAD ? GetModuleHandleA(path) : LoadLibraryA(path);
}

static inline int dlclose(void *library) { return !FreeLibrary((HMODULE)library); }

static inline const char *dlerror(void) { return "a library or a function is missing"; }

// On Linux the search goes on into the libraries that this one needs.
static inline void *dlsym(void *library, const char *name) {
    FARPROC found = GetProcAddress((HMODULE)library, name);
    if (!found) found = GetProcAddress(GetModuleHandleA("larder_c.dll"), name);
    return (void *)(UINT_PTR)found;
}

#endif
