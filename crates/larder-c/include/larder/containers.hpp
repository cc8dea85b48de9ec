// The standard containers in larder::heap, scratch, frame, region and arena.
#ifndef LARDER_CONTAINERS_HPP
#define LARDER_CONTAINERS_HPP

#include "allocator.hpp"
#include "eastl.hpp"

#include <deque>
#include <forward_list>
#include <list>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace larder::detail {

template <class Key> struct Hash : std::hash<Key> {};

// Some libraries hash only strings that have the standard allocator.
template <class Char, class Source>
struct Hash<std::basic_string<Char, std::char_traits<Char>, Allocator<Char, Source>>>
    : std::hash<std::basic_string_view<Char>> {};

} // namespace larder::detail

#define LARDER_DETAIL_CONTAINERS(space, Source)                                                    \
    namespace larder::space {                                                                      \
    template <class T> using allocator = Allocator<T, Source>;                                     \
    using eastl_allocator = EastlAllocator<Source>;                                                \
    template <class Char>                                                                          \
    using basic_string = std::basic_string<Char, std::char_traits<Char>, allocator<Char>>;         \
    using string = basic_string<char>;                                                             \
    template <class T> using vector = std::vector<T, allocator<T>>;                                \
    template <class T> using deque = std::deque<T, allocator<T>>;                                  \
    template <class T> using list = std::list<T, allocator<T>>;                                    \
    template <class T> using forward_list = std::forward_list<T, allocator<T>>;                    \
    template <class K, class Less = std::less<K>> using set = std::set<K, Less, allocator<K>>;     \
    template <class K, class Less = std::less<K>>                                                  \
    using multiset = std::multiset<K, Less, allocator<K>>;                                         \
    template <class K, class V, class Less = std::less<K>>                                         \
    using map = std::map<K, V, Less, allocator<std::pair<const K, V>>>;                            \
    template <class K, class V, class Less = std::less<K>>                                         \
    using multimap = std::multimap<K, V, Less, allocator<std::pair<const K, V>>>;                  \
    template <class K, class H = detail::Hash<K>, class Equal = std::equal_to<K>>                  \
    using unordered_set = std::unordered_set<K, H, Equal, allocator<K>>;                           \
    template <class K, class H = detail::Hash<K>, class Equal = std::equal_to<K>>                  \
    using unordered_multiset = std::unordered_multiset<K, H, Equal, allocator<K>>;                 \
    template <class K, class V, class H = detail::Hash<K>, class Equal = std::equal_to<K>>         \
    using unordered_map = std::unordered_map<K, V, H, Equal, allocator<std::pair<const K, V>>>;    \
    template <class K, class V, class H = detail::Hash<K>, class Equal = std::equal_to<K>>         \
    using unordered_multimap =                                                                     \
        std::unordered_multimap<K, V, H, Equal, allocator<std::pair<const K, V>>>;                 \
    }

LARDER_DETAIL_CONTAINERS(heap, Heap)
LARDER_DETAIL_CONTAINERS(scratch, Scratch)
LARDER_DETAIL_CONTAINERS(frame, Frame)
LARDER_DETAIL_CONTAINERS(region, Region)
LARDER_DETAIL_CONTAINERS(arena, Arena)

#undef LARDER_DETAIL_CONTAINERS

#endif
