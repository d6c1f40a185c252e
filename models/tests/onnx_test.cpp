// Tests the forms in which ONNX models come, and what audit says of them.
#include <algorithm>

#include "models/audit.h"
#include "models/onnx/graph.h"
#include "models/tests/test_support.h"

namespace quantcheck {
namespace {

using namespace testing;
using namespace onnx_file;
using enum DType;

// The net has an input `x` with scale 0.5. Its result must be named `y`, and gets scale 0.25.
struct Net {
  explicit Net(std::optional<Shape> shape = Shape{kUnknown, 1, 5, 6}) {
    graph.opset = 21;
    graph.inputs = {"xq"};
    graph.values["xq"] = {kUint8, std::move(shape), std::vector<std::string>(kMaxModelRank, "n")};
    constant("half", f32, {}, {0.5});
    constant("quarter", f32, {}, {0.25});
    constant("ten", u8, {}, {10});
    add("DequantizeLinear", {"xq", "half", "ten"}, "x");
  }

  void constant(const std::string& name, DType type, const Shape& shape, Values values) {
    values.resize(element_count(shape), values.back());
    graph.constants[name] = {code_of(type), shape, bytes_of(type, values)};
  }

  Node& add(const std::string& type, std::vector<std::string> inputs, const std::string& output) {
    return graph.nodes.emplace_back(Node{type, std::move(inputs), {output}});
  }

  void weights(const Shape& shape, const Values& values = {1}) {
    constant("wq", s8, shape, values);
    add("DequantizeLinear", {"wq", "half"}, "w");
  }

  QuantizedModel read(const Shapes& shapes = {}) const {
    Net whole = *this;
    whole.add("QuantizeLinear", {"y", "quarter", "ten"}, "yq");
    whole.graph.outputs = {"yq"};
    return parse_model(serialize(whole.graph), {}, shapes);
  }

  Layer layer() const {
    const QuantizedModel model = read();
    REQUIRE_MESSAGE(first_four_of(model).size() == 1, model.operators.back().skipped);
    return *first_four_of(model)[0]->layer;
  }

  std::string remarks() const {
    const QuantizedModel model = read();
    std::string text;
    for (const OperatorAudit& entry : audit(model)) {
      for (const Remark& remark : entry.remarks)
        text += fmt::format("{} {};", name_of(remark.severity), remark.rule);
    }
    return text;
  }

  Graph graph;
};

TEST_CASE("auto_pad becomes pads, and a symbolic batch becomes 1") {
  using Row = std::tuple<const char*, const char*, Window, int64_t>;
  for (const auto& [type, mode, window, size] :
       {Row{"Conv", "SAME_UPPER", {2, 1, 0, 1}, 3}, Row{"Conv", "SAME_LOWER", {2, 1, 1, 0}, 3},
        Row{"Conv", "VALID", {2, 1, 0, 0}, 2}, Row{"ConvTranspose", "SAME_UPPER", {2, 1, 0, 1}, 12},
        Row{"ConvTranspose", "SAME_LOWER", {2, 1, 1, 0}, 12}}) {
    Net net;
    net.weights({1, 1, 3, 3});
    Node& conv = net.add(type, {"x", "w"}, "y");
    conv.texts["auto_pad"] = mode;
    conv.lists["strides"] = {2, 2};
    const Layer layer = net.layer();
    CHECK(layer.test.windows[1] == window);
    CHECK(layer.test.input().shape == Shape{1, 5, 6, 1});
    CHECK(output_shape(layer.test)[2] == size);
    CHECK(layer.assumptions.empty());
  }
}

TEST_CASE("shapes are followed through a graph that states none, and otherwise asked for") {
  Net net(Shape{kUnknown, 2, 9, 9});
  Node& pool = net.add("MaxPool", {"x"}, "pooled");
  pool.lists = {{"kernel_shape", {2, 2}}, {"strides", {2, 2}}};
  pool.integers["ceil_mode"] = 1;
  net.add("Concat", {"pooled", "pooled"}, "joined").integers["axis"] = -3;
  net.add("Transpose", {"joined"}, "turned").lists["perm"] = {0, 2, 1, 3};
  net.add("QuantizeLinear", {"turned", "half", "ten"}, "q");
  net.add("DequantizeLinear", {"q", "half", "ten"}, "d");
  net.weights({1, 5, 1, 1});
  net.add("Conv", {"d", "w"}, "y");
  CHECK(net.layer().test.input().shape == Shape{1, 4, 5, 5});
  net.graph.values["xq"].shape.reset();
  CHECK(contains(net.read().operators.back().skipped, "give it as --shape 'q=...'"));
  for (const Shapes& given : {Shapes{{"xq", {3, 2, 9, 7}}}, Shapes{{"q", {3, 5, 4, 4}}}})
    CHECK(net.read(given).layers().at(0)->layer->test.input().shape == Shape{3, 4, 4, 5});
}

TEST_CASE("an operator with no rule lends no shape, and shapes that clash make the model invalid") {
  const auto after = [](const std::string& type, Shape input) {
    Net net(std::move(input));
    net.add(type, {"x"}, "moved");
    net.add("QuantizeLinear", {"moved", "half", "ten"}, "q");
    net.add("DequantizeLinear", {"q", "half", "ten"}, "d");
    net.weights({1, 2, 3, 3});
    net.add("Conv", {"d", "w"}, "y");
    return net.remarks();
  };
  CHECK(after("Elu", {1, 2, 3, 3}).empty());
  for (const char* type : {"MaxRoiPool", "GroupLinear", "ReduceRows", "ShapeNormalization"})
    CHECK(after(type, {1, 2, 3, 3}) == "note not-checked;");
  CHECK(after("Elu", {1, 2, 2, 3}) == "error invalid;");
  CHECK(after("Elu", {1, kUnknown, 3, 3}).empty());
}

TEST_CASE("a float model is refused as one") {
  Net net;
  net.graph.nodes.clear();
  net.graph.values["xq"].type = kFloat;
  net.constant("w", f32, {1, 1, 1, 1}, {1});
  net.add("Conv", {"xq", "w"}, "y");
  CHECK(contains(error_of([&] { parse_model(serialize(net.graph)); }), "a float model"));
}

TEST_CASE("a trained linear layer: float weights, a Transpose, an Add and a Clip") {
  Net net(Shape{kUnknown, 3});
  net.constant("floats", f32, {2, 3}, {1, 2, 3, -1, 0.125, 100});
  net.constant("scales", f32, {2}, {0.5, 0.25});
  net.constant("zeros", s8, {2}, {0});
  net.constant("b", f32, {2}, {1.5, -2});
  net.constant("six", f32, {}, {6});
  net.add("QuantizeLinear", {"floats", "scales", "zeros"}, "wq").integers["axis"] = 0;
  net.add("DequantizeLinear", {"wq", "scales", "zeros"}, "w").integers["axis"] = -2;
  net.add("Transpose", {"w"}, "wt");
  net.add("MatMul", {"x", "wt"}, "product");
  net.add("Add", {"b", "product"}, "sum");
  net.add("Clip", {"sum", "", "six"}, "y");
  const Case test = net.layer().test;
  CHECK(test.weights.data == std::vector{2, 4, 6, -4, 0, 127});
  CHECK(test.weights.scale == std::vector{0.5F, 0.25F});
  CHECK(test.bias == Bias{f32, {1.5, -2}});
  CHECK(test.output == Output{u8, 0.25F, 10, {}, 34});
}

TEST_CASE("a dynamically quantized matmul, and a concat of stored values") {
  Net dynamic(Shape{kUnknown, 7, 2});
  dynamic.weights({2, 3});
  dynamic.add("DynamicQuantizeLinear", {"x"}, "q").outputs = {"q", "scale", "zero"};
  dynamic.add("MatMulInteger", {"q", "wq", "zero"}, "sums");
  const Layer layer = dynamic.layer();
  CHECK(layer.test.output.is_accumulator());
  CHECK(output_shape(layer.test) == Shape{1, 7, 3});
  CHECK(layer.assumptions.size() == 1);

  Net stored(Shape{2, 3});
  stored.add("Concat", {"xq", "xq"}, "joined").integers["axis"] = 1;
  stored.add("DequantizeLinear", {"joined", "half", "ten"}, "y");
  CHECK(output_shape(stored.layer().test) == Shape{2, 6});
}

TEST_CASE("blocks with a negative scale or none keep their real weights") {
  Net net(Shape{1, 5});
  net.constant("wq", s4, {5, 1}, {-8, 7, 3, 4, 5});
  net.constant("scales", f32, {3, 1}, {-2, 0, 0.5});
  net.add("Relu", {"x"}, "floats");
  net.add("DequantizeLinear", {"wq", "scales"}, "w").integers = {{"block_size", 2}, {"axis", 0}};
  net.add("MatMul", {"floats", "w"}, "y");
  const Layer layer = net.layer();
  const Tensor& w = layer.test.weights;
  Values reals;
  for (size_t i = 0; i < 5; ++i)
    reals.push_back(w.scale[i / 2] * (w.value(i) - w.zero_point[i / 2]));
  CHECK(reals == Values{16, -14, 0, 0, 2.5});
  CHECK(layer.test.input().dtype == f32);
  CHECK(w.scale == std::vector<float>{-2, 0, 0.5});
  CHECK(layer.assumptions.empty());
  CHECK(net.remarks().empty());
}

TEST_CASE("MatMulNBits is skipped where no case is exactly it, and invalid where its sizes clash") {
  Net net(Shape{1, 32});
  net.constant("packed", u8, {1, 2, 8}, {0x21});
  net.constant("scales", f32, {2}, {0.1});
  net.constant("zeros", f32, {2}, {7.5});
  net.constant("order", s32, {32}, {1, 0});
  Node& node = net.add("MatMulNBits", {"x", "packed", "scales", "zeros"}, "y");
  node.domain = kMicrosoft;
  node.integers = {{"K", 32}, {"N", 1}, {"block_size", 16}};
  CHECK(net.layer().test.weights.offset == std::vector{0.05F, 0.05F});
  net.constant("zeros", f32, {2}, {7.3});
  CHECK(contains(net.read().operators[0].skipped, "no float32 offset"));
  node.inputs = {"x", "packed", "scales", "", "order"};
  CHECK(contains(net.read().operators[0].skipped, "g_idx"));
  CHECK(net.remarks() == "note not-checked;");
  node.inputs.resize(3);
  node.integers["N"] = 2;
  CHECK(net.remarks() == "error invalid;");
}

TEST_CASE("a layer that no case can hold is skipped with the reason") {
  Net net(Shape{3, 3});
  net.add("MatMul", {"x", "x"}, "y");
  CHECK(net.read().layers().at(0)->layer->test.op == Op::batch_matmul);
  net.graph.nodes.back().type = "Gemm";
  CHECK(contains(net.read().operators[0].skipped, "not a constant"));
  net.graph.nodes.pop_back();
  net.weights({3, 3});
  net.add("Gemm", {"x", "w"}, "y").floats["alpha"] = 2;
  CHECK(net.read().operators[0].skipped == "alpha is 2, not 1");
  net.graph.nodes[2].floats.clear();
  net.constant("scales", f32, {3, 2}, {1, 2, 3});
  net.graph.nodes[1].inputs[1] = "scales";
  net.graph.nodes[1].integers = {{"block_size", 2}, {"axis", 1}};
  CHECK(contains(net.read().operators[0].skipped, "blocks only along a matrix's depth"));
  CHECK(net.remarks() == "note not-checked;");
}

// Returns a length-delimited protobuf field, which is enough to append an initializer to a model.
std::string field(int number, const std::string& bytes) {
  REQUIRE(bytes.size() < 128);
  return std::string{static_cast<char>(number << 3 | 2), static_cast<char>(bytes.size())} + bytes;
}

TEST_CASE("external data is read from the model's folder, and from nowhere else") {
  const Scratch folder;
  Net net(Shape{1, 2});
  net.weights({2, 1});
  net.graph.constants.erase("wq");
  net.add("MatMul", {"x", "w"}, "y");
  const auto write = [&](const std::string& location, const std::string& offset) {
    const std::string tensor = "\x08\x02\x08\x01\x10\x03\x70\x01" + field(8, "wq") +
                               field(13, field(1, "location") + field(2, location)) +
                               field(13, field(1, "offset") + field(2, offset));
    write_file(folder / "in/m.onnx", serialize(net.graph) + field(7, field(5, tensor)));
    return error_of([&] { read_model(folder / "in/m.onnx"); });
  };
  write_file(folder / "in/w.bin", "abcd");
  write_file(folder / "w.bin", "abcd");
  std::filesystem::create_symlink(folder / "w.bin", folder / "in/link");
  CHECK(write("w.bin", "2").empty());
  CHECK(read_model(folder / "in/m.onnx").layers().at(0)->layer->test.weights.data ==
        std::vector{99, 100});
  CHECK(contains(error_of([&] { parse_model(read_file(folder / "in/m.onnx")); }), "external data"));
  CHECK(contains(write("w.bin", "3"), "truncated"));
  CHECK(contains(write("w.bin", "-1"), "offset is '-1'"));
  CHECK(contains(write("gone.bin", "0"), "cannot read"));
  for (const std::string& location :
       {std::string("../w.bin"), std::string("link"), std::string("/w.bin")})
    CHECK(contains(write(location, "0"), "outside the model's folder"));

  // A download cache links both the model and its data into one folder of blobs.
  write("link", "2");
  std::filesystem::rename(folder / "in/m.onnx", folder / "blob");
  std::filesystem::create_symlink(folder / "blob", folder / "in/m.onnx");
  CHECK(read_model(folder / "in/m.onnx").layers().size() == 1);
  std::filesystem::create_directory(folder / "elsewhere");
  std::filesystem::rename(folder / "blob", folder / "elsewhere/blob");
  std::filesystem::create_symlink(folder / "elsewhere/blob", folder / "blob");
  CHECK(
      contains(error_of([&] { read_model(folder / "in/m.onnx"); }), "outside the model's folder"));
}

TEST_CASE("a function's layers get its caller's attributes, and a subgraph's are listed") {
  Net net;
  net.weights({1, 1, 1, 1});
  net.add("Block", {"x", "w"}, "y").lists["step"] = {2, 3};
  net.add("QuantizeLinear", {"y", "quarter", "ten"}, "yq");
  const auto node = [](const std::string& type, const std::string& more) {
    return field(1, "a") + field(1, "b") + field(2, "c") + field(4, type) + more;
  };
  const auto with_function = [&](const std::string& body) {
    const std::string function =
        field(1, "Block") + field(4, "a") + field(4, "b") + field(5, "c") + field(7, body);
    // The two bytes are the tag of field 25.
    return serialize(net.graph) + "\xCA\x01" + field(1, function).substr(1);
  };
  const std::string refers = field(1, "strides") + "\xAA\x01" + field(1, "step").substr(1);
  CHECK(output_shape(only_layer(with_function(node("Conv", field(5, refers))))) ==
        Shape{1, 3, 2, 1});
  CHECK(contains(error_of([&] { parse_model(with_function(node("Block", ""))); }), "deep"));
  const std::string branch =
      field(5, field(1, "then_branch") + field(6, field(1, node("Conv", ""))));
  CHECK(contains(parse_model(with_function(node("If", branch))).operators.back().skipped,
                 "subgraph"));
}

TEST_CASE("audit tells a departure from a convention from wrong arithmetic") {
  const auto remarks_on = [](const std::string& type, double scale, double zero_point) {
    Net net;
    net.add(type, {"x"}, "y");
    net.constant("quarter", f32, {}, {scale});
    net.constant("ten", u8, {}, {zero_point});
    return net.remarks();
  };
  for (const char* type :
       {"MaxPool", "AveragePool", "GlobalAveragePool", "Squeeze", "Unsqueeze", "Gather",
        "Transpose", "Reshape", "DepthToSpace", "Expand", "Flatten", "Pad", "Resize"}) {
    CHECK(remarks_on(type, 0.5, 10).empty());
    CHECK(remarks_on(type, 0.25, 10) == "note keeps-parameters;");
  }
  for (const char* type : {"Softmax", "Sigmoid"}) {
    CHECK(remarks_on(type, 1.0 / 256, 0).empty());
    CHECK(remarks_on(type, 1.0 / 255, 0) == "note fixed-parameters;");
  }
  CHECK(remarks_on("LpNormalization", 1.0 / 128, 128).empty());
  CHECK(remarks_on("LpNormalization", 1.0 / 128, 0) == "note fixed-parameters;");
  CHECK(remarks_on("Relu", 0, 0) == "error invalid;");

  Net copies;
  copies.add("QuantizeLinear", {"x", "half", "ten"}, "q");
  copies.add("Flatten", {"q"}, "flat");
  copies.add("DequantizeLinear", {"flat", "quarter", "ten"}, "y");
  CHECK(copies.remarks() == "error keeps-parameters;");
  const QuantizedModel model = copies.read();
  CHECK(audit(model)[1].category == "integer-data-movement");
}

TEST_CASE("audit checks the bias scale, and int32 to the last unit") {
  const auto with_bias = [](double value, const std::string& scale) {
    Net net(Shape{1, 2});
    net.weights({2, 1}, {3, -2});
    net.constant("bq", s32, {1}, {value});
    net.add("DequantizeLinear", {"bq", scale}, "b");
    net.add("Gemm", {"x", "w", "b"}, "y");
    return net;
  };
  CHECK(with_bias(6, "quarter").layer().test.bias == Bias{s32, {6}});
  CHECK(with_bias(6, "half").layer().test.bias == Bias{f32, {3}});
  CHECK(with_bias(6, "half").remarks() == "error bias-scale;");
  constexpr double kLargest = 245 * 3 + 10 * 2;
  constexpr double kSmallest = -10 * 3 - 245 * 2;
  CHECK(with_bias(INT32_MAX - kLargest, "quarter").remarks().empty());
  CHECK(with_bias(INT32_MAX - kLargest + 1, "quarter").remarks() == "error int32-overflow;");
  CHECK(with_bias(INT32_MIN - kSmallest, "quarter").remarks().empty());
  CHECK(with_bias(INT32_MIN - kSmallest - 1, "quarter").remarks() == "error int32-overflow;");
}

TEST_CASE("a layer has a proof of saturation exactly when its highest input saturates") {
  int proofs = 0;
  int safe = 0;
  for (uint64_t index = 0; index < 900; ++index) {
    Random random(1, index);
    Case test = draw_case(random, {{}, static_cast<Op>(index % 3)});
    test.earlier_calls.clear();
    if (test.input().data.empty() || work_of(test) > 1e5) continue;
    INFO(describe(test));
    const std::optional<SaturationProof> proof = prove_saturation(test);
    std::ranges::fill(test.input().data, highest(test.input().dtype));
    if (proof) CHECK(find_saturating_pair(case_of(*proof, test), Saturation::adjacent));
    if (!proof && test.op != Op::conv_transpose)
      CHECK_FALSE(find_saturating_pair(test, Saturation::adjacent));
    ++(proof ? proofs : safe);
  }
  CHECK(proofs > 100);
  CHECK(safe > 100);
}

}  // namespace
}  // namespace quantcheck
