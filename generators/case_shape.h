// The choices that a kernel's select() can see, made before any data is drawn.
#pragma once

#include <optional>

#include "generators/operators/concat.h"
#include "generators/random.h"
#include "oracle/contract.h"
#include "oracle/operators/geometry.h"

namespace quantcheck {

enum class ZeroPoint : uint8_t { zero, middle, edge, any };
enum class Clamp : uint8_t { none, relu, range, relu6, relu_n1_to_1 };

// Of weights, where the operator is an FC.
struct Blocks {
  int64_t size = 0;       // 0 for none.
  bool is_whole = false;  // The depth is rounded up, so that the last block is not short.
};

// Everything but the dimensions.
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
  // Activations with zero point 0, symmetric weights, runs of zeros and the symmetric tolerance.
  bool preserve_sparsity = false;
  bool names_form = false;  // SAME padding and other_operator(), where they are true of the case.
  Blocks blocks;
  int64_t added_depth = 0;  // On top of an FC's: several blocks, or a language model's width.
  bool offsets = false;
  DType scales = DType::f32;
  Quantizer quantizer = Quantizer::none;
};

struct CaseShape {
  Geometry geometry;  // Of a concat, only `op` counts.
  ConcatForm concat;
  Choices choices;
  bool is_extreme = false;  // Made to lie in a corner.
};

int64_t draw_threads(Random& random);  // More than one.
Choices draw_choices(Random& random, const Formats& formats);
CaseShape draw_shape(Random& random, std::optional<Op> op = std::nullopt,
                     const Formats& formats = {});

// One that could have given this conv, transposed conv or FC.
CaseShape case_shape_of(const Case& test);

// A real network's layer with no options, which even the narrowest kernel is likely to take.
CaseShape draw_plain_shape(Random& random, const Formats& formats);

// New dimensions for the same operator and rank.
void redraw_dimensions(Random& random, CaseShape& shape, bool network_like);

// Changes one choice.
void mutate_shape(Random& random, const Formats& formats, CaseShape& shape);

// Each takes about that share of the donor's choices. The donor has the same operator and rank.
void blend_dimensions(Random& random, const CaseShape& donor, double share, CaseShape& shape);
void blend_choices(Random& random, const CaseShape& donor, double share, CaseShape& shape);

// A case with its shapes and parameters but no data, ready for select() and then for fill().
Case draw_unfilled_case(Random& random, const CaseShape& given, const Contract& contract);

// To an outline. Each differs from the last call in one respect that the contract allows, or in
// none.
void add_earlier_calls(Random& random, const Contract& contract, int64_t count, Case& test);

int32_t draw_zero_point(Random& random, ZeroPoint style, DType type);

}  // namespace quantcheck
