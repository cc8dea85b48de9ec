// Larder's C API. Generated from the crate larder-c: do not edit.
//
// Every function keeps to these rules unless it says otherwise:
// - One that fails changes nothing, and returns a status or null. larder_last_status() and
//   larder_last_message() then say why. A null or invalid argument is such a failure.
// - An alignment is a power of two, or 0 for LARDER_DEFAULT_ALIGN.
// - A struct that starts with `struct_size` may grow in later versions: make it with LARDER_INIT.
// - Text is UTF-8, and is copied where it is kept.
// - A callback must not throw or jump out of Larder.

#ifndef LARDER_H
#define LARDER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "larder/base.h"

// The alignment of a request that passes zero.
#define LARDER_DEFAULT_ALIGN 16

// The outcome of a call. Later versions may add codes.
enum larder_status
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // It worked.
    LARDER_OK = 0,
    // An argument is null, out of range, or not what its type says.
    LARDER_INVALID_ARGUMENT = 1,
    // There is no room, or a limit has been reached.
    LARDER_OUT_OF_MEMORY = 2,
    // The handle or mark is no longer valid, or is another allocator's.
    LARDER_STALE = 3,
    // The block is pinned, or the resource is in use.
    LARDER_BUSY = 4,
    // The process's heap was built without this, or it is too late to choose it.
    LARDER_UNSUPPORTED = 5,
    // A file could not be written.
    LARDER_IO_ERROR = 6,
    // A module was built for another version of the ABI.
    LARDER_ABI_MISMATCH = 7,
    // A check found an allocator's records damaged.
    LARDER_CORRUPT = 8,
    // A defect in Larder. Please report it.
    LARDER_INTERNAL_ERROR = 9,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum larder_status larder_status;
#else
typedef int32_t larder_status;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The code of this thread's last failed call. A call that works leaves it as it is.
larder_status larder_last_status(void);

// Why that call failed, in UTF-8. The text lasts until this thread's next failure.
const char *larder_last_message(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* LARDER_H */

#include "larder/inline.h"
