// These are the attributes of the operators without weights. docs/operators.md defines them.
#pragma once

#include "oracle/attribute.h"

namespace quantcheck {

// These enumerations have the order of their attributes' choices.
enum class Approximation : uint8_t { none, tanh };
enum class Interpolation : uint8_t { nearest, linear };
enum class Coordinates : uint8_t { half_pixel, align_corners, asymmetric };
enum class NearestMode : uint8_t { floor, ceil, round_prefer_floor, round_prefer_ceil };
enum class Movement : uint8_t { reshape, transpose, slice, gather };

namespace attributes {
extern const Attribute kKernelShape, kCeilMode, kCountIncludePad, kDivisorOverride;  // pools
extern const Attribute kAxes, kKeepDims, kBeta;                                      // reductions
extern const Attribute kAlpha, kApproximate;                                         // activations
extern const Attribute kTransposeA, kTransposeB;                                     // batch_matmul
extern const Attribute kSizes, kInterpolation, kCoordinates, kNearestMode;           // resize
extern const Attribute kPadBefore, kPadAfter, kPadValue;                             // pad
// These belong to rearrange.
extern const Attribute kMovement, kNewShape, kPermutation, kStarts, kSteps, kGatherAxis, kIndices;
}  // namespace attributes

Approximation approximation_of(const Case& test);
Interpolation interpolation_of(const Case& test);
Coordinates coordinates_of(const Case& test);
NearestMode nearest_mode_of(const Case& test);
Movement movement_of(const Case& test);

template <class Enum>
void set_choice(Case& test, const Attribute& attribute, Enum value) {
  attribute.set(test, static_cast<int64_t>(value));
}

}  // namespace quantcheck
