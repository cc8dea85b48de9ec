// How Delete and Ref find an object's block from any of its bases, with no RTTI. Nothing here is for
// use outside the C++ headers.
//
// In the Itanium ABI of GCC and Clang, the vtable holds the distance, and a dynamic_cast to void *
// reads it even with -fno-rtti. Microsoft's ABI keeps it in the RTTI, which /GR- leaves out. So there
// New puts a marker in front of each object that has a virtual destructor, and Delete steps back from
// the base to find it. It does so with /GR too, since one program may hold files of both kinds.
//
//     | padding to the alignment | marker | first base | second base | ... |
#ifndef LARDER_OBJECT_START_HPP
#define LARDER_OBJECT_START_HPP

#include <cstddef>
#include <cstdint>
#include <type_traits>

#ifndef LARDER_DETAIL_MARKERS
#ifdef _MSC_VER
#define LARDER_DETAIL_MARKERS 1
#else
#define LARDER_DETAIL_MARKERS 0
#endif
#endif

// The search passes over padding and members that a sanitizer may have poisoned.
#if defined(__GNUC__) || defined(__clang__)
#define LARDER_DETAIL_READS_ANYTHING __attribute__((no_sanitize_address))
#elif defined(__SANITIZE_ADDRESS__)
#define LARDER_DETAIL_READS_ANYTHING __declspec(no_sanitize_address)
#else
#define LARDER_DETAIL_READS_ANYTHING
#endif

namespace larder::detail {

#ifdef __GNUC__
using Marker __attribute__((may_alias)) = std::uint64_t;
#else
using Marker = std::uint64_t;
#endif

// The bytes in front of a T in its block.
template <class T> constexpr std::size_t prefix_bytes() noexcept {
    if (!LARDER_DETAIL_MARKERS || !std::has_virtual_destructor_v<T>) return 0;
    return alignof(T) > sizeof(Marker) ? alignof(T) : sizeof(Marker);
}

// A marker is the prefix's size, XORed with this. It holds its own address, so a copy is no marker,
// and its upper bits are those of no pointer, small number or text.
inline std::uint64_t marker_key(const volatile Marker *place) noexcept {
    return 0x9e37'79b9'7f4a'7c15u ^ reinterpret_cast<std::uintptr_t>(place);
}

// Lets take_block find the block of a T that has been made in it.
template <class T> void mark_block([[maybe_unused]] void *block) noexcept {
    if constexpr (prefix_bytes<T>() > 0) {
        Marker *place = static_cast<Marker *>(block) + prefix_bytes<T>() / sizeof(Marker) - 1;
        *place = marker_key(place) ^ prefix_bytes<T>();
    }
}

LARDER_DETAIL_READS_ANYTHING inline void *take_marked_block(void *base) noexcept {
    const std::size_t excess = reinterpret_cast<std::uintptr_t>(base) % sizeof(Marker);
    void *aligned = static_cast<char *>(base) - excess;
    for (volatile Marker *place = static_cast<Marker *>(aligned) - 1;; --place) {
        const std::uint64_t prefix = *place ^ marker_key(place);
        if (prefix < sizeof(Marker) || prefix >> 31 || (prefix & (prefix - 1))) continue;
        // Or the next object in this memory could find it among its uninitialised bytes.
        *place = 0;
        return const_cast<Marker *>(place + 1 - prefix / sizeof(Marker));
    }
}

// The block that holds an object, of which T may be a base. Call it once, to destroy the object.
template <class T> void *take_block(T *object) noexcept {
    const volatile void *start = object;
    if constexpr (prefix_bytes<T>() > 0) {
        start = take_marked_block(const_cast<void *>(start));
    } else if constexpr (std::has_virtual_destructor_v<T>) {
#if !LARDER_DETAIL_MARKERS
        start = dynamic_cast<const volatile void *>(object);
#endif
    }
    return const_cast<void *>(start);
}

} // namespace larder::detail

#endif
