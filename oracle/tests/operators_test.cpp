// Tests the operators without weights against results that were worked out from their definitions,
// and the accuracy that a kernel may declare for them.
#include <fmt/format.h>

#include "cmake/tests/testing.h"
#include "corpus/case_file.h"
#include "oracle/judge.h"

namespace quantcheck {
namespace {

using testing::contains;
using testing::error_of;

// With a scale of 0.5 and a zero point of 10, the codes 10, 12 and 4 mean 0, 1 and -3.
std::string codes(std::string_view shape, std::string_view data) {
  return fmt::format(
      R"({{"dtype": "s8", "shape": [{}], "scale": 0.5, "zero_point": 10, "data": [{}]}})", shape,
      data);
}

std::string one(std::string_view shape, std::string_view data) {
  return R"("input": )" + codes(shape, data);
}

std::string two(const std::string& a, const std::string& b) {
  return fmt::format(R"("inputs": [{}, {}])", a, b);
}

Case operator_case(std::string_view op, std::string_view keys,
                   std::string_view output = R"({"dtype": "s8", "scale": 1})") {
  return parse_case(
             fmt::format(R"({{"format": 1, "op": "{}", {}, "output": {}}})", op, keys, output),
             "case.json")
      .test;
}

TEST_CASE("each operator without weights gives the real results of its definition") {
  const std::string three = one("3", "10, 12, 4");
  const std::string six = one("2, 3", "12, 14, 16, 18, 20, 22");  // These mean 1 to 6.
  const std::string row = one("1, 2, 1", "10, 18");               // These mean 0 and 4.
  const std::string crossed = two(codes("2, 1", "12, 14"), codes("2", "16, 2"));
  const std::string matrices =
      two(codes("2, 1, 2", "12, 14, 16, 18"), codes("2, 2", "12, 14, 16, 18"));
  const struct {
    std::string_view op;
    std::string keys;
    Shape shape;
    Values real;
  } rows[] = {
      {"add", crossed, {2, 2}, {4, -3, 5, -2}},
      {"sub", crossed, {2, 2}, {-2, 5, -1, 6}},
      {"mul", crossed, {2, 2}, {3, -4, 6, -8}},
      {"max_pool",
       R"("kernel_shape": [2], "pads_begin": [1], )" + one("1, 2, 1", "4, 2"),
       {1, 2, 1},
       {-3, -3}},
      {"mean", R"("axes": [1], )" + six, {2}, {2, 5}},
      {"sum", R"("axes": [0], "keep_dims": true, )" + six, {1, 3}, {5, 7, 9}},
      {"sum", R"("axes": [0, 1], )" + six, {1}, {21}},
      {"softmax", R"("axis": 0, "beta": 2, )" + one("2", "10, 12"), {2}, {0.11920292, 0.88079708}},
      {"sigmoid", three, {3}, {0.5, 0.73105858, 0.04742587}},
      {"tanh", three, {3}, {0, 0.76159416, -0.99505475}},
      {"hard_swish", three, {3}, {0, 2.0 / 3, 0}},
      {"leaky_relu", R"("alpha": 0.25, )" + three, {3}, {0, 1, -0.75}},
      {"gelu", three, {3}, {0, 0.84134475, -0.00404969}},
      {"gelu", R"("approximate": "tanh", )" + three, {3}, {0, 0.84119199, -0.00363739}},
      {"relu", three, {3}, {0, 1, 0}},
      {"requantize", three, {3}, {0, 1, -3}},
      {"batch_matmul", matrices, {2, 1, 2}, {7, 10, 15, 22}},
      {"batch_matmul", R"("transpose_b": 1, )" + matrices, {2, 1, 2}, {5, 11, 11, 25}},
      {"resize",
       R"("sizes": [4], "interpolation": "linear", "coordinates": "half_pixel", )" + row,
       {1, 4, 1},
       {0, 1, 3, 4}},
      {"resize",
       R"("sizes": [3], "interpolation": "linear", "coordinates": "align_corners", )" + row,
       {1, 3, 1},
       {0, 2, 4}},
      {"resize",
       R"("sizes": [4], "interpolation": "linear", "coordinates": "asymmetric", )" + row,
       {1, 4, 1},
       {0, 2, 4, 4}},
      {"resize",
       R"("sizes": [3], "interpolation": "nearest", "coordinates": "asymmetric", )" + row,
       {1, 3, 1},
       {0, 0, 4}},
      {"pad",
       R"("pad_before": [1], "pad_after": [0], "pad_value": 7, )" + three,
       {4},
       {7, 0, 1, -3}},
      {"rearrange", R"("movement": "reshape", "new_shape": [6], )" + six, {6}, {1, 2, 3, 4, 5, 6}},
      {"rearrange",
       R"("movement": "transpose", "permutation": [1, 0], )" + six,
       {3, 2},
       {1, 4, 2, 5, 3, 6}},
      {"rearrange",
       R"("movement": "slice", "starts": [1, 2], "steps": [1, -2], "new_shape": [1, 2], )" + six,
       {1, 2},
       {6, 4}},
      {"rearrange",
       R"("movement": "gather", "gather_axis": 1, "indices": [2, 2], )" + six,
       {2, 2},
       {3, 3, 6, 6}}};
  for (const auto& [op, keys, shape, real] : rows) {
    const std::string text = fmt::format("{}: {}", op, keys);
    INFO(text);
    const Case test = operator_case(op, keys);
    const Reference reference = reference_of(test);
    REQUIRE(reference.shape == shape);
    for (size_t i = 0; i < real.size(); ++i) CHECK(std::abs(reference.real(i) - real[i]) < 1e-8);
    CHECK(parse_case(format_case({test}), "again.json").test == test);
  }
}

TEST_CASE("quantize takes an infinity to the end of the range, and dequantize is exact") {
  const Case quantize = operator_case(
      "quantize", R"("input": {"dtype": "f32", "shape": [3], "data": ["inf", "-inf", 2.25]})");
  CHECK(judge(quantize, reference_of(quantize), Values{127, -128, 2}, {}).passed());
  CHECK(judge(quantize, reference_of(quantize), Values{-128, 0, 3}, {}).far.size() == 3);
  const Case dequantize = operator_case("dequantize", one("2", "11, 4"), R"({"dtype": "f32"})");
  CHECK(judge(dequantize, reference_of(dequantize), Values{0.5, -3}, {}).passed());
  CHECK(judge(dequantize, reference_of(dequantize), Values{0.5, -3.001}, {}).far.size() == 1);
}

TEST_CASE("a case that has no meaning is refused with the key that is wrong") {
  const std::string six = one("2, 3", "1, 2, 3, 4, 5, 6");
  const std::array<std::string, 3> rows[] = {
      {"add", two(codes("2", "1, 2"), codes("3", "1, 2, 3")), "does not broadcast"},
      {"batch_matmul", two(codes("1, 2", "1, 2"), codes("3, 1", "1, 2, 3")), "inputs[1]"},
      {"mean", R"("axes": [2], )" + six, "axes"},
      {"softmax", R"("axis": 1, "beta": 0, )" + six, "beta"},
      {"leaky_relu", six, "alpha"},
      {"relu", R"("alpha": 0.5, )" + six, "alpha"},
      {"pad", R"("pad_before": [1], "pad_after": [0, 0], )" + six, "pad_before"},
      {"rearrange", R"("movement": "reshape", "new_shape": [5], )" + six, "new_shape"},
      {"rearrange", R"("movement": "transpose", "permutation": [1, 1], )" + six, "permutation"},
      {"rearrange", R"("movement": "gather", "indices": [2], )" + six, "indices"}};
  for (const std::array<std::string, 3>& row : rows) {
    const std::string error = error_of([&] { operator_case(row[0], row[1]); });
    CHECK_MESSAGE(contains(error, row[2]), row[0], ": ", error);
  }
}

TEST_CASE("a declared accuracy allows its own error, on the cases that its condition names") {
  // The multiplier is 1/300, which 8 fraction bits round to 1/256. So 100 steps become 117.
  const Case test = operator_case(
      "requantize",
      R"("input": {"dtype": "s16", "shape": [1], "scale": 1, "zero_point": 0, "data": [30000]})",
      R"({"dtype": "s8", "scale": 300})");
  const auto passes = [&](double got, std::string_view clauses) {
    return judge(test, reference_of(test), Values{got}, {Rounding::unspecified, clauses}).passed();
  };
  CHECK(passes(100, ""));
  CHECK_FALSE(passes(101, ""));
  CHECK(passes(117, "multiplier_fraction_bits = 8"));
  CHECK(passes(117, " MULTIPLIER_FRACTION_BITS=8 if op == requantize ;\n"));
  CHECK_FALSE(passes(117, "multiplier_fraction_bits = 8 if op == add"));
  CHECK_FALSE(passes(117, "multiplier_fraction_bits = 8; multiplier_fraction_bits = 16"));
  CHECK_FALSE(passes(117, "multiplier_bits = 8; resize_weight_bits = 6; table_error = 100"));
}

TEST_CASE("a wrong clause of an accuracy is named") {
  const std::array<std::string, 2> rows[] = {
      {"double_rounding; fast", "clause 2 of the accuracy: 'fast' is not one of"},
      {"multiplier_bits", "write multiplier_bits = NUMBER"},
      {"multiplier_bits = 2", "from 6 to 32"},
      {"table_error = -1", "number of steps"},
      {"double_rounding = 1", "may follow"},
      {"double_rounding if colour == red", "colour"}};
  for (const std::array<std::string, 2>& row : rows) {
    const std::string error = error_of([&] { Accuracy(Rounding::unspecified, row[0]); });
    CHECK_MESSAGE(contains(error, row[1]), error);
  }
}

}  // namespace
}  // namespace quantcheck
