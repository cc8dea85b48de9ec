// A provider over one fixed block, on POSIX threads.
#define _POSIX_C_SOURCE 200809L
#include <larder/platform.h>
#include <pthread.h>
#include <string.h>
#include <time.h>

static char block[128 << 20];
static pthread_key_t key;
static pthread_once_t once = PTHREAD_ONCE_INIT;

static void create_key(void) { pthread_key_create(&key, larder_platform_end_thread); }

void larder_platform_memory(larder_memory *memory) {
    // A console's memory need not be zeros.
    memset(block, 0xdd, sizeof block);
    memory->start = block;
    memory->size = sizeof block;
}

uint64_t larder_platform_now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

void *larder_platform_thread_get(void) {
    pthread_once(&once, create_key);
    return pthread_getspecific(key);
}

void larder_platform_thread_set(void *pointer) {
    pthread_once(&once, create_key);
    pthread_setspecific(key, pointer);
}

// For game.cpp.
bool is_provided(const void *address) {
    return (uintptr_t)address - (uintptr_t)block < sizeof block;
}
