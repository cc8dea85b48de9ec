// Holds a copy of Larder, and runs the `main` of a library that uses another copy.
#include "cases.h"
#include <dlfcn.h>

static void *library;

#define GUESTS(function) (__extension__(__typeof__(&function)) dlsym(library, #function))

static void count_fault(void *count, const larder_fault *fault) {
    *(int *)count += fault->kind == LARDER_FAULT_FORBIDDEN_ALLOCATION;
}

static void the_copies_are_two_and_share_one_heap(void) {
    CHECK(GUESTS(larder_alloc) && GUESTS(larder_alloc) != larder_alloc);
    CHECK_OK(GUESTS(larder_set_level)(LARDER_LEVEL_CATEGORIES));
    larder_category outer = larder_scope_enter(GUESTS(larder_category_named)("Shared"));
    void *theirs = GUESTS(larder_alloc)(64), *ours = larder_alloc(64);
    GUESTS(larder_scope_leave)(outer);
    CHECK(larder_current_category() == outer && usage_of("Shared").live_bytes == 128);
    larder_free(theirs);
    GUESTS(larder_free_sized)(GUESTS(larder_realloc)(ours, 5000), 5000, 0);
    CHECK(usage_of("Shared").frees == 3 && usage_of("Shared").live_bytes == 0);

    CHECK_OK(larder_pool_destroy(GUESTS(larder_pool_create)("Shared")));
    CHECK(GUESTS(larder_alloc)(SIZE_MAX) == NULL && larder_last_status() == LARDER_OK);

    int ours_heard = 0, theirs_heard = 0;
    larder_set_fault_handler(count_fault, &ours_heard);
    GUESTS(larder_set_fault_handler)(count_fault, &theirs_heard);
    GUESTS(larder_no_allocation_enter)();
    CHECK(larder_alloc(1) && ours_heard == 0 && theirs_heard == 1);
    larder_set_fault_handler(count_fault, &ours_heard);
    CHECK(GUESTS(larder_alloc)(1) && ours_heard == 1 && theirs_heard == 1);
}

int main(int count, char **arguments) {
    CHECK(count == 2);
    if (!(library = dlopen(arguments[1], RTLD_NOW))) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    RUN(the_copies_are_two_and_share_one_heap());
    return (__extension__(int (*)(void)) dlsym(library, "main"))();
}
