// Does in C what the Rust guest's function of this name does.
#ifdef FROM_THE_FUTURE
// Holds the stamp back, so as to write one of another version.
#define LARDER_STAMP_H
#include <larder.h>
#undef LARDER_STAMP_H
#undef LARDER_ABI_VERSION
#define LARDER_ABI_VERSION 131072
#include <larder/stamp.h>
#endif

#include "check.h"

char *guest_resize(char *bytes, size_t len, size_t new_len) {
    if (new_len == 0) {
        CHECK_OK(larder_free_and_null(&bytes));
        return bytes;
    }
    bytes = larder_realloc_in("Guest", bytes, new_len);
    CHECK(bytes != NULL && new_len >= len);
    memset(bytes + len, 7, new_len - len);
    return bytes;
}
