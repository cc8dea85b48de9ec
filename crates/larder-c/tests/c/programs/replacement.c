// Replaces malloc for another source file's program.
#include <larder/replace.h>

#ifdef REGION
static unsigned char memory[512 << 20];
LARDER_REPLACE_WITH_REGION(memory, sizeof memory)
#else
LARDER_REPLACE_WITH_HEAP()
#endif
