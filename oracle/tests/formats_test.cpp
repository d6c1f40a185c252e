#include "oracle/formats/formats.h"

#include <quantcheck/encodings.h>

#include <cmath>
#include <cstring>

#include "cmake/tests/testing.h"
#include "oracle/contract.h"
#include "oracle/formats/encoding.h"
#include "oracle/formats/float_range.h"
#include "oracle/judge.h"
#include "oracle/validate.h"

namespace quantcheck {
namespace {

// Makes an FC with one row and one channel. Its weights are u4 codes in blocks of 32, with the
// scale 1 and the zero point 8.
Case blockwise(const Values& row, const std::vector<int32_t>& codes, Quantizer quantizer = {}) {
  const int64_t depth = std::ssize(row);
  Case test;
  test.inputs = {{.dtype = DType::f32, .shape = {1, depth}, .data = codes}};
  for (size_t i = 0; i < row.size(); ++i) test.input().set_value(i, row[i]);
  const size_t blocks = (depth + 31) / 32;
  test.weights = {
      DType::u4, {1, depth}, std::vector<float>(blocks, 1), std::vector(blocks, 8), codes, {}, 32};
  test.output = {DType::f32, std::nullopt};
  test.quantizer = quantizer;
  REQUIRE_FALSE(find_flaw(test));
  return test;
}

bool takes(const Case& test, double got) {
  return judge(test, reference_of(test), Values{got}, Rounding::unspecified).passed();
}

TEST_CASE("the oracle and helpers.h agree on every 16-bit float, and on every tie between two") {
  CHECK(qc_half_to_float(QC_F16, 0x7BFF) == 65504);
  CHECK(qc_half_to_float(QC_F16, 0x8001) == -0x1p-24F);
  CHECK(qc_half_to_float(QC_BF16, 0x3F81) == 1 + 0x1p-7F);
  for (const DType type : {DType::f16, DType::bf16}) {
    const auto dtype = static_cast<int32_t>(type);
    int wrong = 0;
    uint16_t bits = 0;
    for (; std::isfinite(qc_half_to_float(dtype, bits + 1)); ++bits) {
      const float low = qc_half_to_float(dtype, bits);
      const float tie = low + (qc_half_to_float(dtype, bits + 1) - low) / 2;
      const std::pair<float, int> rows[] = {{low, bits},
                                            {tie, bits + bits % 2},
                                            {std::nextafter(tie, 0.0F), bits},
                                            {std::nextafter(tie, HUGE_VALF), bits + 1}};
      for (const auto& [value, nearest] : rows) {
        wrong += qc_float_to_half(dtype, -value) != (nearest | 0x8000) ? 1 : 0;
        wrong += round_to(type, value) != qc_half_to_float(dtype, nearest) ? 1 : 0;
      }
    }
    CHECK(wrong == 0);
    CHECK(bits == (type == DType::f16 ? 0x7BFF : 0x7F7F));
  }
  CHECK(round_to(DType::f16, 65519.9) == 65504);
  CHECK(std::isinf(round_to(DType::f16, 65520)));
  CHECK(qc_float_to_half(QC_F16, 65520) == 0x7C00);
}

TEST_CASE("each type has the bits that helpers.h gives it") {
  for (int32_t i = 0; i < std::ssize(kTypes); ++i) CHECK(qc_dtype_bits(i) == kTypes[i].bits);
}

TEST_CASE("codes are packed low bits first") {
  int8_t codes[] = {-8, 7, 1};
  const qc_tensor weights{.dtype = QC_S4, .data = codes};
  uint8_t packed[2] = {0xFF, 0xFF};
  qc_pack(&weights, 0, 3, 8, packed);
  CHECK(packed[0] == 0xF0);
  CHECK(packed[1] == 0x09);
  int8_t threes[] = {1, 2, -1};
  const qc_tensor narrow{.dtype = QC_S3, .data = threes};
  qc_pack(&narrow, 0, 3, 0, packed);
  CHECK(packed[0] == 0b11'010'001);
  CHECK(packed[1] == 1);
}

TEST_CASE("a weight is its block's scale times its code from the zero point, plus the offset") {
  Case test = blockwise({1, 2, 4}, {0, 15, 3});
  test.weights.block = 2;
  test.weights.scale = {0.5, 2};
  test.weights.zero_point = {8, 1};
  test.weights.offset = {0.25, -1};
  test.bias = Bias{DType::f32, {100}};
  CHECK(reference_of(test).real(0) == -3.75 + 2 * 3.75 + 4 * 3 + 100);
}

TEST_CASE("each table has the values that its type is defined by") {
  using enum DType;
  CHECK(table_of(e2m1)[7] == 6);
  CHECK(table_of(e2m1)[9] == -0.5);
  CHECK(table_of(e4m3)[1] == 0x1p-9);
  CHECK(table_of(e4m3)[0xFE] == -448);
  CHECK(std::isnan(table_of(e4m3)[0x7F]));
  CHECK(codes_by_value(e4m3).size() == 254);
  CHECK(nearest_code(e4m3, 1e-9) == 0);
  CHECK(table_of(e8m0)[0] == 0x1p-127);
  CHECK_FALSE(is_value_of(ue4m3, -1));
  for (int code = 0; code < 256; ++code) {
    // An e5m2 is the upper byte of an f16.
    const float half = qc_half_to_float(QC_F16, code << 8);
    CHECK((std::isfinite(half) ? table_of(e5m2)[code] == half : std::isnan(table_of(e5m2)[code])));
    for (const DType type : {e8m0, ue4m3}) {
      const float scale = table_of(type)[code];
      if (!std::isnan(scale)) CHECK(qc_scale_bits(static_cast<int32_t>(type), scale) == code);
    }
  }
}

TEST_CASE("the fields of each encoding fill every bit of its superblock once") {
  for (size_t i = 0; const qc_encoding* e = qc_encoding_at(i); ++i) {
    int bits = 0;
    for (const qc_field& field : e->fields) bits += field.count * field.bits;
    qc_parts ones;
    std::memset(&ones, 0xFF, sizeof ones);
    std::vector<uint8_t> bytes(e->bytes);
    qc_move_fields(e, &ones, nullptr, bytes.data());
    CHECK_MESSAGE(bits == 8 * e->bytes, e->name);
    CHECK_MESSAGE(std::ranges::count(bytes, 0xFF) == e->bytes, e->name);
  }
}

TEST_CASE("a case holds only what its encoding can store") {
  Case test = blockwise(Values(256, 1), std::vector(256, 2));
  set_encoding(test.weights, *from_name<Encoding>("q4_K"));
  test.weights.zero_point.assign(8, 0);
  test.weights.scale = {0, 0.25, 0.5, 0.75, 1, 2, 4, 15.75};
  test.weights.offset.assign(8, -1);
  test.weights.super_scale = test.weights.super_offset = {0.25};
  CHECK(reference_of(test).real(0) == 64 * 24.25 - 256);
  const auto flaw_with = [&](float scale) {
    test.weights.scale[7] = scale;
    return find_flaw(test).value_or(Flaw{}).message;
  };
  CHECK(flaw_with(15.75) == "");
  CHECK(flaw_with(16) == "0.25 times no integer from 0 to 63 gives the 16 of block 7");
  CHECK(flaw_with(0.375) != "");
  CHECK(flaw_with(-1) != "");
}

TEST_CASE("an input may have a scale and a zero point for each row or block") {
  Case test = blockwise({0, 0, 0}, {9, 10, 11});
  test.inputs = {{DType::u8, {2, 3}, {1, 10}, {0, 1}, {1, 2, 3, 1, 2, 3}, {}, kWholeRow}};
  REQUIRE_FALSE(find_flaw(test));
  CHECK(reference_of(test).sums == Values{14, 80});
  test.input() = {DType::u8, {2, 3}, {1, -1, 10, 0}, {0, 1, 2, 3}, {1, 2, 3, 1, 2, 3}, {}, 2};
  REQUIRE_FALSE(find_flaw(test));
  CHECK(reference_of(test).sums == Values{5 - 6, -10});
}

TEST_CASE("if each block of the input has one value, one wrong code shows at depth 4,096") {
  Values row(4096);
  for (size_t k = 0; k < row.size(); k += 32) row[k] = k % 64 == 0 ? 127 : -127;
  const Case test = blockwise(row, std::vector(4096, 11), Quantizer::block_symmetric);
  CHECK(takes(test, 0.25));
  CHECK_FALSE(takes(test, 127));
}

TEST_CASE("a quantizer may move any other value by half a step, and no more") {
  Case test = blockwise({127, 10.25}, {8, 12});
  CHECK_FALSE(takes(test, 40));
  test.quantizer = Quantizer::row_symmetric;
  for (const double right : {39, 40, 41, 43}) CHECK(takes(test, right));
  CHECK_FALSE(takes(test, 43.1));
  CHECK_FALSE(takes(test, std::nan("")));
}

TEST_CASE("sums in f16 have a wider bound, and must not be able to overflow") {
  Case test = blockwise({64, 0.01}, {9, 9});
  CHECK_FALSE(takes(test, 64));
  test.sums = Sums::f16;
  CHECK(takes(test, 64));
  CHECK_FALSE(takes(test, 128));
  CHECK_FALSE(find_float_range_breach(test, test.input(), reference_of(test)));
  test.input().set_value(0, 2048);
  CHECK(find_float_range_breach(test, test.input(), reference_of(test)));
}

TEST_CASE("a 16-bit output is the nearest one, after its clamp") {
  Case test = blockwise({257.5}, {9});
  test.output.dtype = DType::bf16;
  CHECK(takes(test, 258));
  CHECK_FALSE(takes(test, 256));
  test.output.max = 6;
  CHECK(takes(test, 6));
  CHECK_FALSE(takes(test, 258));
}

TEST_CASE("a 64-bit sum may have a multiplier of 15 bits, and a 32-bit one may not") {
  Case test;
  test.inputs = {{DType::s16, {1, 1}, {1}, {0}, {30000}}};
  test.weights = {DType::s8, {1, 1}, {1}, {0}, {1}};
  test.output = {DType::s16, 1.0F};
  CHECK(takes(test, 30001));
  CHECK_FALSE(takes(test, 30002));
  test.bias = Bias{DType::s32, {0}};
  CHECK_FALSE(takes(test, 30001));
}

TEST_CASE("a kernel gets only the formats that it declares") {
  const Case test = blockwise({1}, {1});
  const auto breach = [&](const qc_formats& formats) {
    return find_domain_breach({.formats = formats_of(formats)}, test).value_or("");
  };
  CHECK(breach({}) == "the kernel does not declare u4 weights");
  CHECK(breach({.inputs = QC_BIT(QC_F32), .weights = QC_BIT(QC_U4)}) ==
        "the kernel does not declare blocks");
  CHECK(breach({.inputs = QC_BIT(QC_F32), .weights = QC_BIT(QC_U4), .blocks = 1}) == "");
  CHECK_THROWS_WITH(formats_of({.weights = QC_U4}),
                    "formats.weights cannot have f32; is each a QC_BIT()?");
  CHECK_THROWS(formats_of({.inputs = QC_BIT(30)}));
  CHECK(breach({.inputs = QC_BIT(QC_F32), .encodings = "Q4_K, mxfp4"}) ==
        "the kernel does not declare u4 weights");
  CHECK(describe(formats_of({.encodings = "q4_K"})) == "s8 * q4_K -> f32");
  CHECK_THROWS(formats_of({.encodings = "q4_K_M"}));
}

}  // namespace
}  // namespace quantcheck
