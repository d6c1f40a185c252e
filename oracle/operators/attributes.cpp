#include "oracle/operators/attributes.h"

#include "oracle/validate.h"

namespace quantcheck {
namespace {

using InFile = Attribute::InFile;

constexpr std::string_view kApproximations[] = {"none", "tanh"};
constexpr std::string_view kInterpolations[] = {"nearest", "linear"};
constexpr std::string_view kCoordinateModes[] = {"half_pixel", "align_corners", "asymmetric"};
constexpr std::string_view kNearestModes[] = {"floor", "ceil", "round_prefer_floor",
                                              "round_prefer_ceil"};
constexpr std::string_view kMovements[] = {"reshape", "transpose", "slice", "gather"};

constexpr Attribute flag_attribute(std::string_view key) { return {.key = key, .most = 1}; }

constexpr Attribute choice_attribute(std::string_view key, Names choices,
                                     InFile in_file = InFile::unless_usual) {
  return {.key = key, .most = std::ssize(choices) - 1, .choices = choices, .in_file = in_file};
}

constexpr Attribute real_attribute(std::string_view key, float usual,
                                   InFile in_file = InFile::unless_usual) {
  return {key,    Attribute::Kind::real, INT32_MIN, INT32_MAX, std::bit_cast<int32_t>(usual), {},
          in_file};
}

constexpr Attribute list_attribute(std::string_view key, int64_t least = 0,
                                   InFile in_file = InFile::unless_usual) {
  return {key, Attribute::Kind::list, least, kMaxElements, least, {}, in_file};
}

constexpr Attribute size_attribute(std::string_view key) {
  return {.key = key, .kind = Attribute::Kind::per_axis, .least = 1, .in_file = InFile::required};
}

}  // namespace

namespace attributes {
const Attribute kKernelShape = size_attribute("kernel_shape");
const Attribute kCeilMode = flag_attribute("ceil_mode");
const Attribute kCountIncludePad = flag_attribute("count_include_pad");
const Attribute kDivisorOverride{.key = "divisor_override", .is_on_request = true};
const Attribute kAxes{.key = "axes", .kind = Attribute::Kind::axes, .in_file = InFile::required};
const Attribute kKeepDims = flag_attribute("keep_dims");
const Attribute kBeta = real_attribute("beta", 1);
const Attribute kAlpha = real_attribute("alpha", 0, InFile::required);
const Attribute kApproximate = choice_attribute("approximate", kApproximations);
const Attribute kTransposeA = flag_attribute("transpose_a");
const Attribute kTransposeB = flag_attribute("transpose_b");
const Attribute kSizes = size_attribute("sizes");
const Attribute kInterpolation =
    choice_attribute("interpolation", kInterpolations, InFile::required);
const Attribute kCoordinates = choice_attribute("coordinates", kCoordinateModes, InFile::required);
const Attribute kNearestMode = choice_attribute("nearest_mode", kNearestModes);
const Attribute kPadBefore = list_attribute("pad_before", 0, InFile::required);
const Attribute kPadAfter = list_attribute("pad_after", 0, InFile::required);
const Attribute kPadValue = real_attribute("pad_value", 0);
const Attribute kMovement = choice_attribute("movement", kMovements, InFile::required);
const Attribute kNewShape = list_attribute("new_shape");
const Attribute kPermutation{.key = "permutation", .kind = Attribute::Kind::axes};
const Attribute kStarts = list_attribute("starts");
const Attribute kSteps = list_attribute("steps", -kMaxElements);
const Attribute kGatherAxis{.key = "gather_axis", .kind = Attribute::Kind::axis};
const Attribute kIndices = list_attribute("indices");
}  // namespace attributes

Approximation approximation_of(const Case& test) {
  return static_cast<Approximation>(attributes::kApproximate.get(test));
}

Interpolation interpolation_of(const Case& test) {
  return static_cast<Interpolation>(attributes::kInterpolation.get(test));
}

Coordinates coordinates_of(const Case& test) {
  return static_cast<Coordinates>(attributes::kCoordinates.get(test));
}

NearestMode nearest_mode_of(const Case& test) {
  return static_cast<NearestMode>(attributes::kNearestMode.get(test));
}

Movement movement_of(const Case& test) {
  return static_cast<Movement>(attributes::kMovement.get(test));
}

}  // namespace quantcheck
