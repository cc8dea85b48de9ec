// Assertions for the test programs.
#ifndef CHECK_H
#define CHECK_H

#include <larder.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// More than any heap has. With 32 bits, a quarter of all addresses can be had.
#define TOO_MUCH (SIZE_MAX / 4 * (sizeof(size_t) > 4 ? 1 : 3))

#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: failed: %s\nlast message: %s\n", __FILE__, __LINE__,           \
                    #condition, larder_last_message());                                            \
            _Exit(1);                                                                              \
        }                                                                                          \
    } while (0)

#define CHECK_OK(call) CHECK((call) == LARDER_OK)

// The thread's last failure has this status, and these words in its message.
#define CHECK_FAILURE(status, words)                                                               \
    CHECK(larder_last_status() == (status) && strstr(larder_last_message(), (words)) != NULL)

#endif
