// Presents frames in the way that its argument names, and prints how many. It must pass without
// Larder too. With -DLINKED it links to graphics.c, as a program or a plug-in; otherwise it opens it.
extern "C" {
#include "graphics.h"
}
#include <functional>
#include <string>
#include <thread>

using Finder = std::function<void *(const char *)>;
static int frames;

#define EXPECT(name, test)                                      \
    do {                                                        \
        auto f = (decltype(&name))find(#name);                  \
        CHECK(f);                                               \
        errno = 5;                                              \
        CHECK((test) && errno == 5 + MARK(id, #name));          \
        frames++;                                               \
    } while (0)

// Makes each present call once, and checks that the library `id` answered it.
static void present_all(int id, const Finder &find) {
#if SDL == 3
    EXPECT(SDL_RenderPresent, f(A) == true);
    EXPECT(SDL_GL_SwapWindow, f(A) == false);
#else
    EXPECT(SDL_RenderPresent, (f(A), true));
    EXPECT(SDL_GL_SwapWindow, (f(A), true));
#endif
    EXPECT(SDL_UpdateWindowSurface, f(A) == (SdlStatus)-1);
    EXPECT(SDL_UpdateWindowSurfaceRects, f(A, B, COUNT) == 0);
    EXPECT(glXSwapBuffers, (f(A, B), true));
    EXPECT(eglSwapBuffers, f(A, B) == 1);
    EXPECT(eglSwapBuffersWithDamageKHR, f(A, B, C, COUNT) == 0);
    EXPECT(eglSwapBuffersWithDamageEXT, f(A, B, C, COUNT) == 1);
    EXPECT(vkQueuePresentKHR, f(A, B) == -1000001004);
}

#define QUOTED(name) #name,

static Finder through(const char *getter, const Finder &find) {
    void *get = find(getter);
    CHECK(get);
    if (getter[0] != 'v') return (void *(*)(const char *))get;
    return [=](const char *name) { return ((void *(*)(void *, const char *))get)(A, name); };
}

static void present_every_way(int id, const Finder &find) {
    present_all(id, find);
    for (const char *getter : {GETTERS(QUOTED)}) {
        Finder get = through(getter, find);
        CHECK(!get("glMissing") && !get(NULL) && get("puts") == (void *)puts);
        present_all(id, get);
        present_all(id, through("vkGetDeviceProcAddr", get));
    }
}

static Finder in(void *handle) {
    return [=](const char *name) {
        void *found = dlsym(handle, name);
        CHECK(!found != !dlerror());
        return found;
    };
}

static void expect_nothing_in(void *handle) {
    for (const char *name : {PRESENTS(QUOTED) GETTERS(QUOTED)}) CHECK(!in(handle)(name));
}

static void *open(const char *library, int scope = RTLD_LOCAL) {
    void *handle = dlopen(library, RTLD_NOW | scope);
    CHECK(handle);
    return handle;
}

#ifdef LINKED
extern "C" void (*inside_next_present)(void);

static void *linked(const char *name) {
#define LINK(function) if (!strcmp(name, #function)) return (void *)function;
    PRESENTS(LINK) GETTERS(LINK)
    return NULL;
}

extern "C" int as_plugin(int id) {
    frames = 0;
    present_every_way(id, linked);
    present_every_way(id, in(RTLD_DEFAULT));
    // Other names are found from here too, and not from Larder's library.
    CHECK(dlsym(RTLD_DEFAULT, "inside_next_present") == &inside_next_present);
    CHECK(dlsym(RTLD_NEXT, "inside_next_present") == &inside_next_present);
    CHECK(dlsym(RTLD_NEXT, "eglSwapBuffers"));
    return frames;
}

static void run(const std::string &way) {
    if (way == "linked") {
        present_every_way(1, linked);
        CHECK(!dlopen("./missing.so", RTLD_NOW));
        present_all(1, linked);
        CHECK(dlerror());
    }
    if (way == "dlsym") {
        for (void *handle : {RTLD_DEFAULT, RTLD_NEXT, open(NULL), open("./one.so")}) {
            present_every_way(1, in(handle));
            CHECK(in(handle)("eglSwapBuffers") == (void *)eglSwapBuffers);
        }
    }
    if (way == "nested") {
        inside_next_present = [] {
            inside_next_present = [] { vkQueuePresentKHR(A, B); };
            eglSwapBuffers(A, B);
            glXSwapBuffers(A, B);
        };
        SDL_RenderPresent(A);
        // A driver presents again from its own thread.
        inside_next_present = [] { std::thread([] { eglSwapBuffers(A, B); }).join(); };
        SDL_RenderPresent(A);
        frames = 2;
    }
    if (way == "throw") {
        for (int i = 0; i < 3; i++) try {
            if (i == 0) inside_next_present = [] { throw 7; };
            SDL_RenderPresent(A);
            frames++;
        } catch (int) {
        }
        CHECK(frames == 2);
    }
}
#else
static void use_plugin(void *plugin, int id) {
    frames += ((int (*)(int))dlsym(plugin, "as_plugin"))(id);
}

static void run(const std::string &way) {
    for (void *handle : {RTLD_DEFAULT, RTLD_NEXT, open(NULL), open("libc.so.6")})
        expect_nothing_in(handle);
    if (way == "local") {
        void *one = open("./one.so"), *two = open("./two.so");
        expect_nothing_in(RTLD_DEFAULT);
        expect_nothing_in(RTLD_NEXT);
        auto first = (decltype(&eglSwapBuffers))dlsym(one, "eglSwapBuffers");
        present_every_way(2, in(two));
        present_every_way(1, in(one));
        CHECK(in(one)("eglSwapBuffers") == first && in(two)("eglSwapBuffers") != first);
    }
    if (way == "reload") {
        for (int id : {1, 2, 1}) {
            void *library = open(id == 1 ? "./one.so" : "./two.so", RTLD_GLOBAL);
            present_every_way(id, in(open(NULL)));
            CHECK(!dlclose(library));
            expect_nothing_in(RTLD_DEFAULT);
            // This takes the place that the library had.
            open(id == 1 ? "libdl.so.2" : "librt.so.1");
        }
        // A library found through RTLD_DEFAULT stays.
        void *library = open("./two.so", RTLD_GLOBAL);
        CHECK(in(RTLD_DEFAULT)("eglSwapBuffers") && !dlclose(library));
        present_every_way(2, in(RTLD_DEFAULT));
    }
    if (way == "plugins") {
        void *one = open("./plugin_one.so"), *two = open("./plugin_two.so");
        use_plugin(two, 2), use_plugin(one, 1), use_plugin(two, 2);
        expect_nothing_in(RTLD_DEFAULT);
    }
}
#endif

int main(int, char **argv) {
    run(argv[1]);
    printf("%d", frames);
}
