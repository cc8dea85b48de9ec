// Porting the heap to a system that Larder does not know. See docs/porting.md.
//
// The program defines the first four functions. Any thread may call them, also before main, and none
// may use Larder.
#ifndef LARDER_PLATFORM_H
#define LARDER_PLATFORM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// The addresses from which the heap takes all of its memory, for good.
typedef struct larder_memory {
    // Larder sets this, and zeroes the other fields.
    size_t struct_size;
    // It need not be aligned or initialised.
    void *start;
    // At least 32 MiB.
    size_t size;

    // Leave the rest alone for a fixed block, which is readable and writable throughout.
    //
    // For reserved addresses, `commit` puts memory behind all of the pages, or returns false and
    // commits none. `decommit` takes it away. They are given multiples of 64 KiB, and never a page that
    // is in that state already. Several threads may call at once, for different pages.
    bool (*commit)(void *start, size_t size);
    void (*decommit)(void *start, size_t size);
    // Whether newly committed pages read as zeros. If not, Larder clears them.
    bool commit_zeroes;
} larder_memory;

// Describes the heap's memory. It is called once.
void larder_platform_memory(larder_memory *memory);

// Milliseconds on a clock that never goes back. It should be cheap, and may be coarse.
uint64_t larder_platform_now_ms(void);

// A pointer of which each thread has its own, and which is null at first. Every allocation and free
// reads it.
void *larder_platform_thread_get(void);
void larder_platform_thread_set(void *pointer);

// Larder defines this, in a library that was built for a provider. Call it as each thread ends, with
// the thread's pointer, or make it the destructor of the pointer's key. It hands the thread's cache and
// arenas on to later threads. The thread may still use the heap afterwards, but neither scratch nor
// frame memory.
void larder_platform_end_thread(void *pointer);

#ifdef __cplusplus
}
#endif

#endif
