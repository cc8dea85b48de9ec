// A plugin that uses its host's scratch and frame arenas, perhaps through a copy of Larder of its own.
#include "check.h"

char *plugin_note(void) { return strcpy(larder_frame_alloc(32, 16), "from the plugin"); }

void *plugin_work(larder_scratch_mark_t hosts, char *hosts_scratch) {
    CHECK(larder_scratch_alloc(16, 16) == hosts_scratch - 16);
    larder_scratch_mark_t mark = larder_scratch_mark();
    CHECK(larder_scratch_alloc(100000, 0) != NULL);
    CHECK(larder_scratch_release(hosts) == LARDER_STALE);
    CHECK_FAILURE(LARDER_STALE, "out of order");
    CHECK_OK(larder_scratch_release(mark));
    CHECK_OK(larder_scratch_release(hosts));
    return plugin_note();
}

larder_status plugin_reset(void) { return larder_frame_reset(); }

// Before the host has used an arena.
__attribute__((constructor)) static void start(void) { CHECK_OK(larder_scratch_reserve(1)); }
