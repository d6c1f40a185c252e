// Tests the GGUF reader. twelve-types.gguf was quantized by ggml.
#include <quantcheck/encodings.h>

#include <nlohmann/json.hpp>

#include "models/elements.h"
#include "models/tests/test_support.h"
#include "oracle/formats/adopt.h"

namespace quantcheck::testing {
namespace {

struct Matrix {
  std::string name;
  uint32_t type;
  int64_t rows;
  int64_t depth;
  uint64_t offset = 0;
};

// Returns a file's bytes up to its data. The metadata has a list of words, as a vocabulary is.
std::string gguf_header(const std::vector<Matrix>& matrices, uint32_t version = 3) {
  const auto u32 = [](uint32_t value) { return bytes_as<uint32_t>(std::array{value}); };
  const auto u64 = [](uint64_t value) { return bytes_as<uint64_t>(std::array{value}); };
  const auto word = [&](const std::string& text) { return u64(text.size()) + text; };
  std::string bytes = "GGUF" + u32(version) + u64(matrices.size()) + u64(2);
  bytes += word("tokens") + u32(9) + u32(8) + u64(2) + word("a") + word("bc");
  bytes += word("general.alignment") + u32(4) + u32(64);
  for (const Matrix& m : matrices)
    bytes += word(m.name) + u32(2) + u64(m.depth) + u64(m.rows) + u32(m.type) + u64(m.offset);
  bytes.resize((bytes.size() + 63) / 64 * 64);
  return bytes;
}

constexpr uint32_t kQ4K = 12;

TEST_CASE("each type of a GGUF file has the weights that ggml dequantizes") {
  const auto right =
      nlohmann::json::parse(read_file(shared_path("llm-formats/twelve-types.gguf.json")));
  const QuantizedModel model = read_model(test_file("twelve-types.gguf"));
  REQUIRE(model.layers().size() == 12);
  for (const ModelNode* op : model.layers()) {
    const Tensor& w = op->layer->test.weights;
    CHECK(right.at(op->name).at("type") == name_of(w.encoding));
    const std::vector<float> reals = right.at(op->name).at("real");
    REQUIRE(reals.size() == w.data.size());
    int wrong = 0;
    for (size_t i = 0; i < reals.size(); ++i)
      wrong += static_cast<float>(w.real(i, w.parameter_at(i))) != reals[i] ? 1 : 0;
    CHECK_MESSAGE(wrong == 0, op->type);
  }
}

TEST_CASE("a kernel that takes only Q8_K gets a layer's input with ggml's signs") {
  const QuantizedModel model = read_model(test_file("twelve-types.gguf"));
  Case test = model.layers().at(6)->layer->test;
  Tensor& input = test.input();
  input.data.assign(element_count(input.shape), 0);
  input.set_value(0, 100);
  input.set_value(256, -100);
  const Formats formats{
      .inputs = {DType::s8}, .outputs = {DType::f32}, .encodings = {test.weights.encoding}};
  REQUIRE(adopt_arithmetic(formats, [](const Case&) { return true; }, test));
  CHECK(test.input().scale[0] == -1);
  CHECK(test.input().scale[1] == 1);
  CHECK(test.input().real(0, 0) == 100);
}

TEST_CASE("packing a GGUF file's weights again gives the file's own bytes") {
  const std::string file = read_file(test_file("twelve-types.gguf"));
  const QuantizedModel model = parse_model(file);
  for (const ModelNode* op : model.layers()) {
    const Tensor& w = op->layer->test.weights;
    std::string codes = bytes_as<uint8_t>(w.data);
    const qc_tensor tensor{.dtype = static_cast<int32_t>(w.dtype),
                           .rank = 2,
                           .shape = {w.shape[0], w.shape[1]},
                           .strides = {w.shape[1], 1},
                           .data = codes.data(),
                           .scale = w.scale.data(),
                           .zero_point = w.zero_point.data(),
                           .offset = w.offset.empty() ? nullptr : w.offset.data(),
                           .super_scale = w.super_scale.data(),
                           .super_offset = w.super_offset.data()};
    const qc_encoding* encoding = qc_find_encoding(op->type.c_str());
    std::string row(qc_row_bytes(encoding, w.shape[1]), '\0');
    qc_pack_row(encoding, &tensor, w.shape[0] - 1, row.data());
    CHECK_MESSAGE(contains(file, row), op->type);
  }
}

TEST_CASE_FIXTURE(Shell,
                  "a GGUF file of 4 GB is audited in under 1 GB, with a note on what is left out") {
  constexpr int64_t kBytes = int64_t{14336} * 4096 / 256 * 144;
  std::vector<Matrix> matrices{{"norm", 0, 1, 4096}, {"vector codes", 16, 256, 256}};
  for (int64_t i = 0; i < 130; ++i)
    matrices.push_back({fmt::format("blk.{}", i), kQ4K, i % 2 == 0 ? 14336 : 4096,
                        i % 2 == 0 ? 4096 : 14336, static_cast<uint64_t>(i * kBytes)});
  const std::string header = gguf_header(matrices);
  write_file(folder / "large.gguf", header);
  std::filesystem::resize_file(folder / "large.gguf",
                               header.size() + 130 * kBytes);  // It is sparse.
  expect(0, "ulimit -d 1000000 && " + kProgram + " audit large.gguf");
  CHECK(contains(err, "128 that repeat"));
  CHECK(contains(err, "the later rows of 2"));
  CHECK(contains(out, "vector codes (iq2_xxs)"));
  CHECK(contains(out, "Layers not checked: 1"));
  const QuantizedModel model = read_model(folder / "large.gguf");
  CHECK(model.layers().at(0)->layer->test.weights.shape == Shape{256, 4096});
  CHECK(model.layers().at(1)->layer->test.weights.shape == Shape{64, 14336});
}

TEST_CASE("a damaged GGUF file is refused with its cause") {
  const auto refusal = [](const std::string& bytes) {
    return error_of([&] { parse_model(bytes); });
  };
  const std::vector<Matrix> one{{"w", kQ4K, 2, 256}};
  const std::string data(size_t{2} * 144, '\0');
  CHECK(refusal(gguf_header(one) + data) == "");
  CHECK(contains(refusal(gguf_header(one) + data.substr(1)), "cut short"));
  CHECK(contains(refusal(gguf_header(one).substr(0, 70)), "ends inside its header"));
  CHECK(contains(refusal(gguf_header(one, 1) + data), "version 1"));
  CHECK(contains(refusal(gguf_header(one, 3 << 24) + data), "big-endian"));
  CHECK(contains(refusal(gguf_header({{"w", 1, 2, 4}}) + data), "none of its 1 tensors"));
  CHECK(contains(refusal(gguf_header({{"w", kQ4K, int64_t{1} << 62, 256}}) + data), "cut short"));
  const std::string infinite = std::string("\x00\x7C", 2) + data.substr(2);
  const ModelNode op = parse_model(gguf_header(one) + infinite).operators.at(0);
  CHECK(op.invalid);
  CHECK(op.skipped == "the scale of block 0 in row 0 is not a finite number");
  constexpr uint32_t kIq3S = 21;  // It has no encoding, and 110 bytes for 256 weights.
  CHECK(refusal(gguf_header({{"w", kIq3S, 2, 256}}) + data.substr(0, 220)) == "");
  CHECK(contains(refusal(gguf_header({{"w", kIq3S, 2, 256}}) + data.substr(0, 219)), "cut short"));
}

}  // namespace
}  // namespace quantcheck::testing
