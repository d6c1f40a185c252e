// Draws the shape of a case: everything that a kernel's select() can see, before any data exists.
#pragma once

#include <memory>
#include <optional>

#include "generators/random.h"
#include "oracle/contract.h"
#include "oracle/operator.h"

namespace quantcheck {

enum class ZeroPoint : uint8_t { zero, middle, edge, any };
enum class Clamp : uint8_t { none, relu, range, relu6, relu_n1_to_1 };

// Signs says which scales a block of the weights may have.
enum class Signs : uint8_t { positive, or_zero, any };

// Blocks describes the blocks of an FC's weights.
struct Blocks {
  int64_t size = 0;       // 0 means no blocks.
  bool is_whole = false;  // If set, the depth is rounded up so that the last block is not short.
};

// Choices holds everything about a shape except its dimensions.
struct Choices {
  Layout layout = Layout::nhwc;
  DType input = DType::u8;
  DType weights = DType::s8;
  DType output = DType::u8;
  std::optional<DType> bias;
  Granularity granularity = Granularity::tensor;
  ZeroPoint input_zero = ZeroPoint::zero;
  ZeroPoint weight_zero = ZeroPoint::zero;
  ZeroPoint output_zero = ZeroPoint::any;
  Clamp clamp = Clamp::none;
  int64_t threads = 1;
  bool earlier_calls = false;
  // A sparse case has an input zero point of 0, symmetric weights, runs of zeros and the symmetric
  // tolerance.
  bool preserve_sparsity = false;
  // If set, the form names SAME padding and other_operator(), where they are true of the case.
  bool names_form = false;
  Blocks blocks;
  // This is added to an FC's depth, to give it several blocks or a language model's width.
  int64_t added_depth = 0;
  bool offsets = false;
  DType scales = DType::f32;
  Quantizer quantizer = Quantizer::none;
  Signs signs = Signs::positive;
  // An encoding overrides the weights' type, blocks, offsets, zero points and type of scales.
  Encoding encoding = Encoding::none;
  // If set, a quantized input has the encoding that the weights' encoding names.
  bool pairs_input = false;
  InputScales input_scales = InputScales::tensor;
  int64_t input_block = 0;  // 0 stands for usual_input_block().
  Sums sums = Sums::f32;
};

// A CaseShape is a case without its data, in the form in which a search varies it. A layer is its
// geometry and its choices, from which draw_unfilled_case() draws the scales and zero points. Other
// operators keep an unfilled case in `sample`, and use the choices only when they draw a new one.
struct CaseShape {
  // A shape may have been pushed into a corner, or bred for its rare facts.
  enum class Origin : uint8_t { ordinary, pushed, bred };

  Geometry geometry;
  Choices choices;
  std::shared_ptr<const Case> sample;  // If there is a sample, `geometry` is its geometry.
  Origin origin = Origin::ordinary;

  Op op() const { return geometry.op; }
  void set_sample(Case test);
  // Edits the sample, unless that would make it invalid.
  void edit_sample(const std::function<void(Case&)>& edit);
};

// Draws a shape for `op`, or for one of the contract's operators if there is no `op`.
CaseShape draw_shape(Random& random, std::optional<Op> op = std::nullopt,
                     const Contract& contract = {});

// Draws a real network's layer with no options, which even the narrowest kernel is likely to take.
CaseShape draw_plain_shape(Random& random, const Contract& contract);

// Gives a shape that could have led to this case.
CaseShape case_shape_of(const Case& test);

// Draws new dimensions for the same operator and rank.
void redraw_dimensions(Random& random, CaseShape& shape, bool network_like);

// Changes one dimension or one choice.
void mutate_shape(Random& random, const Formats& formats, CaseShape& shape);

// Gives a case with its shapes and parameters but no data, ready for select() and then for fill().
Case draw_unfilled_case(Random& random, const CaseShape& shape, const Contract& contract);

// Adds calls to an unfilled layer. Each differs from the last call in one respect that the contract
// allows, or in none.
void add_earlier_calls(Random& random, const Contract& contract, int64_t count, Case& test);

// The operators' generators build on these.
Choices draw_choices(Random& random, const Formats& formats);
int64_t draw_threads(Random& random);  // The result is more than one.
// Draws 2^x for an x between `low` and `high`. With `power_of_two`, x is rounded to an integer.
float draw_scale(Random& random, double low, double high, bool power_of_two);
int32_t draw_zero_point(Random& random, ZeroPoint style, DType type);
void draw_clamp(Random& random, Clamp clamp, Case& test);
// Draws a size at or next to the edge of a register tile or a cache block, up to about `limit`.
int64_t draw_edge_extent(Random& random, int64_t limit);
// Draws the most work that an ordinary case may take. Most bounds are low, and a few are high.
double draw_work_bound(Random& random);
inline constexpr double kMostOrdinaryEffort = 3e6;

}  // namespace quantcheck
