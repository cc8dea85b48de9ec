// Larder's C++ API, for C++17 and later, with or without exceptions and RTTI.
// Each part can also be included by itself.
#ifndef LARDER_HPP
#define LARDER_HPP

#include "larder.h"
#include "larder/allocator.hpp"
#include "larder/charge.hpp"
#include "larder/containers.hpp"
#include "larder/eastl.hpp"
#include "larder/fiber.hpp"
#include "larder/measure.hpp"
#include "larder/new.hpp"
#include "larder/operators.hpp"
#include "larder/pointers.hpp"
#include "larder/ranges.hpp"
#include "larder/ref.hpp"
#include "larder/resource.hpp"
#include "larder/scope.hpp"
#include "larder/scratch.hpp"
#include "larder/zone.hpp"

#endif
