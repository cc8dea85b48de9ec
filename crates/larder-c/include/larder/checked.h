// Catches a forgotten `&` in larder_free_and_null(&pointer). Include <larder.h> instead.
// A pointer to void or to bytes may well hold a pointer's address, so it passes.
#ifndef LARDER_CHECKED_H
#define LARDER_CHECKED_H

#if defined(__cplusplus)

extern "C++" {
template <class T> struct larder_is_pointer_ { static constexpr bool value = false; };
template <class T> struct larder_is_pointer_<T *> { static constexpr bool value = true; };

static inline void *larder_address_of_pointer_(void *address) { return address; }
template <class T> static inline void *larder_address_of_pointer_(T *address) {
    static_assert(larder_is_pointer_<T>::value || sizeof(T) == 1,
                  "write larder_free_and_null(&pointer)");
    return address;
}
}

#define larder_free_and_null(...) larder_free_and_null(larder_address_of_pointer_(__VA_ARGS__))

#elif defined(__GNUC__) || defined(__clang__)

// What the argument points to, or a pointer where it passes unseen. The `int` is for a 0.
#define LARDER_POINTEE_(address)                                                                   \
    *__extension__ _Generic((address), void *: (void **)0, char *: (void **)0,                     \
                            unsigned char *: (void **)0, int: (void **)0, default: (address))

#define LARDER_IS_POINTER_(value) (__builtin_classify_type(value) == __builtin_classify_type(""))

// The compiler's message names the field, whose width is then negative.
#define larder_free_and_null(...)                                                                  \
    ((void)sizeof(struct {                                                                         \
         int write_an_ampersand_before_the_pointer                                                 \
             : LARDER_IS_POINTER_(LARDER_POINTEE_((__VA_ARGS__))) ? 1 : -1;                        \
     }),                                                                                           \
     larder_free_and_null(__VA_ARGS__))

#endif

#endif
