// Feeds the program's own Tracy client, 0.10 or later, from C or C++. Call larder_tracy_start() once.
//
// Each category is a memory pool, and Larder's frames are the frame set "Larder". Blocks are sent
// only while a viewer is connected, so that the client queues none meanwhile. Define
// LARDER_TRACY_FROM_START to send them all, for a client without TRACY_ON_DEMAND to keep.
#ifndef LARDER_TRACY_H
#define LARDER_TRACY_H

#include "../larder.h"

#ifdef TRACY_ENABLE

// An engine that keeps Tracy under another path includes TracyC.h first.
#ifndef TracyCAllocN
#include <tracy/TracyC.h>
#endif

#include <stdlib.h>

static inline bool larder_tracy_is_listening_(void) {
#ifdef TracyCIsStarted
    if (!TracyCIsStarted) return false;
#endif
    // Asking also makes a client that starts on first use.
    const bool is_connected = TracyCIsConnected != 0;
#ifdef LARDER_TRACY_FROM_START
    (void)is_connected;
    return true;
#else
    return is_connected;
#endif
}

// Tracy tells pools apart by the address of their names, and a category's name stays where it is.
static inline bool larder_tracy_on_allocation_(void *context, const void *block, size_t size,
                                               larder_category category) {
    (void)context;
    if (!larder_tracy_is_listening_()) return false;
    TracyCAllocN(block, size, larder_category_name(category));
    return true;
}

static inline void larder_tracy_on_free_(void *context, const void *block, size_t size,
                                         larder_category category) {
    (void)context, (void)size;
    if (larder_tracy_is_listening_()) {
        TracyCFreeN(block, larder_category_name(category));
    }
}

// The unnamed frames are the engine's to mark, and would otherwise be marked twice.
static inline void larder_tracy_on_frame_(void *context) {
    static const char name[] = "Larder";
    (void)context;
    if (larder_tracy_is_listening_()) {
        TracyCFrameMarkNamed(name);
    }
}

static inline larder_callbacks larder_tracy_callbacks_(void) {
    larder_callbacks callbacks = LARDER_INIT(larder_callbacks);
    callbacks.on_allocation = larder_tracy_on_allocation_;
    callbacks.on_free = larder_tracy_on_free_;
    callbacks.on_frame = larder_tracy_on_frame_;
    return callbacks;
}

static inline void larder_tracy_at_exit_(void) {
    const larder_callbacks callbacks = larder_tracy_callbacks_();
    larder_abandon_callbacks(&callbacks);
}

// Sets the process's callbacks. They end by themselves at exit, before the client does.
static inline larder_status larder_tracy_start(void) {
    const larder_callbacks callbacks = larder_tracy_callbacks_();
    // Exit undoes things in reverse, so the client must be there first.
    larder_tracy_is_listening_();
    atexit(larder_tracy_at_exit_);
    return larder_set_callbacks(&callbacks);
}

// Tells Tracy that every block has ended, so that it can be started again. Call it before unloading
// the module that started it, and before shutting down a client with TRACY_MANUAL_LIFETIME.
static inline larder_status larder_tracy_stop(void) { return larder_set_callbacks(NULL); }

#else

static inline larder_status larder_tracy_start(void) { return LARDER_OK; }
static inline larder_status larder_tracy_stop(void) { return LARDER_OK; }

#endif

#endif
