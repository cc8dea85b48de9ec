// A file of its own, as in an engine, so that the cases cannot inline the operators.
#include <larder/operators.hpp>

LARDER_DEFINE_OPERATORS()
