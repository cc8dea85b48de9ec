/* Plays 100 frames on the windows that its argument names. With -DDRIVER it is the library below. */
#include "check.h"
#include <pthread.h>
#include <setjmp.h>

void glXSwapBuffers(void *display, long window);
void SDL_RenderPresent(long renderer);
int vkQueuePresentKHR(void *queue, const void *info);
void vkDestroySwapchainKHR(void *device, long swapchain, void *allocator);
extern jmp_buf *escape;

#ifdef DRIVER
jmp_buf *escape;
void glXSwapBuffers(void *display, long window) {
    if (escape) longjmp(*escape, 1);
}
void SDL_RenderPresent(long renderer) {}
int vkQueuePresentKHR(void *queue, const void *info) { return 0; }
void vkDestroySwapchainKHR(void *device, long swapchain, void *allocator) {}
#else
static void present(long swapchain) {
    struct {
        int type;
        void *next;
        int semaphore_count;
        void *semaphores;
        int swapchain_count;
        long *swapchains;
    } info = {1000001001, NULL, 0, NULL, 1, &swapchain};
    vkQueuePresentKHR(NULL, &info);
}

static void *present_some(void *count) {
    for (long i = 0; i < (long)count; i++) present(7);
    return NULL;
}

static void *swap_second(void *unused) { return glXSwapBuffers(NULL, 2), NULL; }

static void on_a_thread(void *(*work)(void *), long argument) {
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, work, (void *)argument) && !pthread_join(thread, NULL));
}

static void swap(long window) { glXSwapBuffers(NULL, window); }

// Deeper in the stack than `main`, and leaves what lies between as it was.
static void swap_from_afar(long window) {
    volatile char untouched[4096];
    swap(window);
}

// Another call, from deeper in a stack that has been used meanwhile.
static void render_from_afar(void) {
    volatile char used[4096] = {0};
    SDL_RenderPresent(1);
}

#define WAY(name) if (!strcmp(argv[1], name))

int main(int argc, char **argv) {
    if (strstr(argv[1], "escape")) {
        jmp_buf back;
        escape = &back;
        if (!setjmp(back)) glXSwapBuffers(NULL, 1);
        escape = NULL;
    }
    for (int frame = 0; frame < 100; frame++) {
        if (frame == 40)
            for (int i = 0; i < 500; i++) free(malloc(100));
        WAY("driver") swap(1), on_a_thread(present_some, 1);
        WAY("lagging-driver") swap(1), on_a_thread(present_some, frame ? 20 * (frame % 20 == 19) : 1);
        WAY("two") swap(1), swap(2);
        WAY("two-swapchains") present(1), present(2);
        WAY("two-interfaces") SDL_RenderPresent(1), present(2);
        WAY("two-threads") {
            if (frame % 2) on_a_thread(swap_second, 0);
            swap(1);
            if (frame % 2 == 0) on_a_thread(swap_second, 0);
        }
        WAY("tooltips") {
            swap(1);
            if (frame % 3) swap(2 + frame / 3);
        }
        WAY("first-closes") {
            if (frame < 20) swap(1);
            swap(2);
        }
        WAY("splash") frame < 20 ? SDL_RenderPresent(1) : on_a_thread(present_some, 1);
        WAY("resizing") vkDestroySwapchainKHR(NULL, frame, NULL), present(frame + 1);
        WAY("escape") swap(1);
        WAY("escape-afar") swap_from_afar(1);
        WAY("escape-other") render_from_afar();
    }
}
#endif
