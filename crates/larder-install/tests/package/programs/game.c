// Plays 25 frames, and asks for a recording of its own.
#include <larder.h>
#include <stdio.h>
#include <stdlib.h>

static int fail(void) {
    fprintf(stderr, "%s\n", larder_last_message());
    return 1;
}

int main(void) {
    if (larder_set_level(LARDER_LEVEL_CATEGORIES) != LARDER_OK) return fail();
    larder_capture *capture = larder_capture_start("own.larder");
    if (capture == NULL) return fail();
    for (int frame = 0; frame < 25; ++frame) {
        const larder_category outer = larder_scope_enter(larder_category_named("Physics"));
        larder_free(larder_alloc(100));
        larder_scope_leave(outer);

        const larder_category before = larder_scope_enter(larder_category_named("From malloc"));
        void *volatile block = malloc(100);
        free(block);
        larder_scope_leave(before);

        if (frame == 10 && larder_mark_moment("Boss fight") != LARDER_OK) return fail();
        larder_mark_frame();
    }
    return larder_capture_finish(capture) == LARDER_OK ? 0 : fail();
}
