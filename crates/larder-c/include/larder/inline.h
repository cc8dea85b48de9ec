// The fast paths that are compiled into the caller. Include <larder.h> instead.
#ifndef LARDER_INLINE_H
#define LARDER_INLINE_H

#endif
