// Objects that hold their own reference count, and the pointer that keeps it.
#ifndef LARDER_REF_HPP
#define LARDER_REF_HPP

#include "new.hpp"

#include <atomic>
#include <functional>

namespace larder {

template <class T> class Ref;

// The base of a class whose objects MakeRef makes. Any thread may copy and drop a Ref.
//
// An object is born with its maker's reference. So a constructor may hand out `this`, and a Ref
// never frees an object that MakeRef did not make.
class RefCounted {
public:
    std::size_t ref_count() const noexcept { return count_.load(std::memory_order_acquire); }

protected:
    RefCounted() noexcept = default;
    // A copy is another object, with references of its own.
    RefCounted(const RefCounted &) noexcept {}
    RefCounted &operator=(const RefCounted &) noexcept { return *this; }
    virtual ~RefCounted() = default;

private:
    template <class T> friend class Ref;

    void retain() const noexcept { count_.fetch_add(1, std::memory_order_relaxed); }
    void release() const noexcept {
        if (count_.fetch_sub(1, std::memory_order_acq_rel) == 1) destroy();
    }
    LARDER_DETAIL_NOINLINE void destroy() const noexcept {
        void *block = detail::take_block(this);
        // The destructor may lend `this` to a Ref, which must not destroy it again.
        count_.store(1, std::memory_order_relaxed);
        this->~RefCounted();
        larder_free(block);
    }

    mutable std::atomic<std::size_t> count_{1};
};

// A counted reference to a RefCounted object, the size of a pointer.
template <class T> class Ref {
    template <class U> using IfConverts = std::enable_if_t<std::is_convertible_v<U *, T *>, int>;

public:
    Ref() noexcept = default;
    Ref(std::nullptr_t) noexcept {}
    // Adds a reference to a live object.
    explicit Ref(T *object) noexcept : object_(object) {
        if (object) static_cast<const RefCounted *>(object)->retain();
    }
    Ref(const Ref &other) noexcept : Ref(other.object_) {}
    Ref(Ref &&other) noexcept : object_(other.detach()) {}
    template <class U, IfConverts<U> = 0> Ref(const Ref<U> &other) noexcept : Ref(other.get()) {}
    template <class U, IfConverts<U> = 0> Ref(Ref<U> &&other) noexcept : object_(other.detach()) {}
    ~Ref() {
        if (object_) static_cast<const RefCounted *>(object_)->release();
    }

    // By value, so that the old object goes last: it may own `other`.
    Ref &operator=(Ref other) noexcept {
        swap(other);
        return *this;
    }

    // Takes over a reference that `detach` gave up, as across a C interface.
    [[nodiscard]] static Ref adopt(T *object) noexcept {
        Ref ref;
        ref.object_ = object;
        return ref;
    }
    [[nodiscard]] T *detach() noexcept { return std::exchange(object_, nullptr); }

    void reset() noexcept { Ref().swap(*this); }
    void swap(Ref &other) noexcept { std::swap(object_, other.object_); }

    T *get() const noexcept { return object_; }
    T &operator*() const noexcept { return *object_; }
    T *operator->() const noexcept { return object_; }
    explicit operator bool() const noexcept { return object_ != nullptr; }

    friend bool operator==(const Ref &ref, std::nullptr_t) noexcept { return !ref; }
    friend bool operator==(std::nullptr_t, const Ref &ref) noexcept { return !ref; }
    friend bool operator!=(const Ref &ref, std::nullptr_t) noexcept { return bool(ref); }
    friend bool operator!=(std::nullptr_t, const Ref &ref) noexcept { return bool(ref); }

private:
    T *object_ = nullptr;
};

template <class T, class U> bool operator==(const Ref<T> &left, const Ref<U> &right) noexcept {
    return left.get() == right.get();
}
template <class T, class U> bool operator!=(const Ref<T> &left, const Ref<U> &right) noexcept {
    return left.get() != right.get();
}
template <class T> bool operator<(const Ref<T> &left, const Ref<T> &right) noexcept {
    return std::less<T *>()(left.get(), right.get());
}

template <class T, class... Args> [[nodiscard]] Ref<T> MakeRef(Args &&...args) {
    return Ref<T>::adopt(larder::New<T>(std::forward<Args>(args)...));
}

} // namespace larder

template <class T> struct std::hash<larder::Ref<T>> {
    std::size_t operator()(const larder::Ref<T> &ref) const noexcept {
        return std::hash<T *>()(ref.get());
    }
};

#endif
