// Stands in for Tracy's C API, under the names that <larder/tracy.h> uses. callbacks.c is the client.
#include <stddef.h>

int client_is_connected(void);
void client_allocated(const void *block, size_t size, const char *pool);
void client_freed(const void *block, const char *pool);
void client_frame(const char *name);

#define TracyCIsConnected client_is_connected()
#define TracyCAllocN(block, size, pool) client_allocated(block, size, pool)
#define TracyCFreeN(block, pool) client_freed(block, pool)
// Tracy's ends in a semicolon too.
#define TracyCFrameMarkNamed(name) client_frame(name);
