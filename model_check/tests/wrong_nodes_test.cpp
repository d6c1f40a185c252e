// Tests `check --model` on models that their own runtimes get wrong, and on some that they get
// right.
#include <sstream>

#include "model_check/tests/test_models.h"

namespace quantcheck {
namespace {

using namespace testing;

TEST_CASE_FIXTURE(WholeModels,
                  "one wrong node accuses no other, and becomes a finding that exports") {
  for (const std::string& variables : {std::string(), own_python}) {
    const KernelReport kernel =
        check(1, with_input("n1-pool-in-the-middle") + " --html page.html", variables);
    CHECK(kernel.version.starts_with(variables.empty() ? "1.24" : "1.26"));
    CHECK(wrong_nodes(kernel) == Lines{"AveragePool_pool_real"});
    CHECK(kernel.count_nodes(NodeStatus::passed) == 6);
    CHECK(std::lround(kernel.nodes.at(3).error_steps) == 108);
    CHECK(contains(out, "average-pool-counts-overhang.json"));
    CHECK(contains(text("page.html"), "var(--bad)\"><title>AveragePool_pool_real"));
    const Finding& finding = kernel.findings.at(0);
    CHECK(finding.cause == "divisor");
    CHECK(kernel.nodes.at(3).file == finding.file);
    CHECK(value_count(read_case(folder / finding.file).test) < 10);
    expect(1, variables + " " + finding.replay);
    REQUIRE(run("export " + finding.file + " --out node.onnx") == 0);
    CHECK(wrong_nodes(check(1, "node.onnx" + whole_onnx, variables)).size() == 1);
  }
  check(0, with_input("n1-pool-in-the-middle") + " --optimization none");
}

TEST_CASE_FIXTURE(WholeModels, "the version of the user's own runtime decides") {
  const auto has_wrong_pool = [&](const std::string& variables) {
    shell(fmt::format("{} {} check --json report.json --model {}", variables, kProgram,
                      with_input("resnet-saturates")));
    return std::ranges::count(wrong_nodes(report().kernels.at(0)), "/4/skip/skip.0/AveragePool") ==
           1;
  };
  CHECK(has_wrong_pool(own_python));
  CHECK_FALSE(has_wrong_pool(""));
}

TEST_CASE_FIXTURE(WholeModels, "an interpreter without the runtimes leaves them available") {
  write_file(folder / "packages/sitecustomize.py",
             "import importlib.util\nimportlib.util.find_spec = lambda *_: None\n");
  write_file(folder / "bare",
             fmt::format("#!/bin/sh\nPYTHONPATH=packages exec {} \"$@\"\n", python));
  expect(0, "chmod +x bare && QUANTCHECK_PYTHON=./bare " + kProgram +
                " list --kernel 'tflite/*' --kernel 'onnxruntime/*'");
  CHECK_FALSE(contains(out, "unavailable"));
  check(1, with_input("n1-pool-in-the-middle"), "QUANTCHECK_PYTHON=./bare");
  CHECK(contains(out, "since QUANTCHECK_PYTHON has none"));
  expect(2, fmt::format("{} {} check --provider Imaginary --model {}", own_python, kProgram,
                        with_input("n1-pool-in-the-middle")));
  CHECK(contains(err, "and no Imaginary"));
}

TEST_CASE_FIXTURE(WholeModels, "a bug in the optimizer is cut out of its model, and replays") {
  const KernelReport kernel = check(1, data("conv-bias-scale.onnx") + " --kernel 'onnxruntime/*'");
  CHECK(wrong_nodes(kernel) == Lines{"conv"});
  CHECK(kernel.nodes.at(1).error_steps == 30);
  const Finding& finding = kernel.findings.at(0);
  expect(1, finding.replay);
  CHECK(run("replay corpus/cases") == 1);
  CHECK(std::distance(std::filesystem::directory_iterator(folder / "corpus/cases/models"), {}) ==
        2);
  REQUIRE(run("export " + finding.file + " --out node.onnx") == 0);
  CHECK(wrong_nodes(check(1, "node.onnx --input node.npz")) == Lines{"conv"});
  check(0, "node.onnx --input node.npz --optimization none");
}

TEST_CASE_FIXTURE(WholeModels, "a model that does not load or run is a finding") {
  const std::pair<std::string, Lines> models[] = {
      {"matmul-no-zero-point-quantized-output.onnx", {"matmul", "g"}},
      {"fc-int8-in-float-out.tflite", {"y"}},
      {"squared-difference-s16.tflite", {"y"}}};
  for (const auto& [name, nodes] : models) {
    const KernelReport kernel =
        check(1, data(name) + (name.ends_with("onnx") ? whole_onnx : " --kernel 'tflite/*'"));
    CHECK(wrong_nodes(kernel) == nodes);
    CHECK(kernel.findings.at(0).kind == Kind::error);
    for (const KernelReport& one : report().kernels) expect(1, one.findings.at(0).replay);
  }
  CHECK(check(1, data("fc-int8-in-float-out.tflite") + " --kernel tflite/xnnpack")
            .findings.at(0)
            .kind == Kind::crash);
}

TEST_CASE_FIXTURE(WholeModels, "int32 sums of a 16x8 layer overflow, in the audit and in the run") {
  const std::string model = data("int32-sums-16x8.tflite");
  CHECK(run("audit " + model) == 1);
  CHECK(contains(out, "error int32-overflow"));
  CHECK(wrong_nodes(check(1, model + " --kernel tflite/reference")) == Lines{"y"});
  CHECK(contains(out, "an accumulator leaves int32"));
}

TEST_CASE_FIXTURE(WholeModels,
                  "every node of a transformer is checked on each of TFLite's back ends") {
  check(0, data("transformer-int8.tflite") + " --kernel 'tflite/*' --strict");
  for (const KernelReport& kernel : report().kernels)
    CHECK(kernel.count_nodes(NodeStatus::passed) == 47);
}

// The softmax of these models meets a real bug, and their convs saturate on some CPUs.
TEST_CASE_FIXTURE(WholeModels, "tensors are found however the optimizer has changed the graph") {
  const std::pair<const char*, size_t> models[] = {
      {"branches-qdq.onnx", 2}, {"branches-qoperator.onnx", 3}, {"encoder-qdq.onnx", 3}};
  for (const auto& [name, unchecked] : models) {
    for (const char* level : {"none", "extended", "all"}) {
      INFO(name, " ", level);
      run(fmt::format("check --json report.json --model {}{} --optimization {}", data(name),
                      whole_onnx, level));
      const KernelReport kernel = report().kernels.at(0);
      const bool saturates = kernel.isa == "avx2" || kernel.isa == "avx512";
      CHECK(kernel.count_nodes(NodeStatus::unchecked) <= unchecked + (saturates ? 2 : 0));
      for (const std::string& node : wrong_nodes(kernel))
        CHECK((contains(node, "Softmax") ||
               (saturates &&
                (contains(node, "Conv") || contains(node, "MatMul") || contains(node, "Add")))));
    }
  }
}

TEST_CASE_FIXTURE(WholeModels,
                  "a model with unchecked nodes is partial, and fails only if strict") {
  const std::string model = data("branches-dynamic.onnx") + whole_onnx;
  CHECK(check(0, model).is_partial());
  CHECK(contains(out, "PARTIAL onnxruntime/model: checked 73 of 83 nodes; not checked: Concat 2,"));
  CHECK(contains(text("report.json"), "\"status\": \"partial\""));
  check(1, model + " --strict");
  // A kernel that runs layers one by one counts the others too.
  const KernelReport layers =
      check(0, with_input("n1-pool-in-the-middle") + " --kernel builtin/scalar");
  CHECK(layers.count_nodes(NodeStatus::passed) == 2);
  CHECK(layers.count_nodes(NodeStatus::unchecked) == 5);
}

TEST_CASE_FIXTURE(WholeModels, "two conversions that the optimizer merges accuse no node") {
  const std::string model = data("converts-twice.onnx") + whole_onnx;
  CHECK(check(0, model).count_nodes(NodeStatus::passed) == 2);
  CHECK_FALSE(check(0, model + " --optimization none").is_partial());
}

TEST_CASE_FIXTURE(WholeModels, "a provider that cannot save its graph still has its nodes judged") {
  write_file(folder / "packages/sitecustomize.py", R"py(import onnxruntime
class Compiling(onnxruntime.InferenceSession):
    def __init__(self, model, options, **rest):
        if options.optimized_model_filepath:
            raise RuntimeError("Unable to serialize model as it contains compiled nodes")
        super().__init__(model, options, **rest)
onnxruntime.InferenceSession = Compiling
)py");
  const KernelReport kernel =
      check(1, with_input("n1-pool-in-the-middle"), "PYTHONPATH=packages " + own_python);
  CHECK(wrong_nodes(kernel) == Lines{"AveragePool_pool_real"});
  CHECK(kernel.count_nodes(NodeStatus::passed) == 6);
}

// The script builds Q, Transpose, Conv and a weight-only MatMul. With PLANT, it changes the model
// on its way into the runtime, as a bug in the optimizer would.
TEST_CASE_FIXTURE(
    WholeModels,
    "a planted error is found in its own node, and weights alone may get a quantizer") {
  const std::string with_onnx = "QUANTCHECK_PYTHON=" + framework_python("exporters");
  write_file(folder / "make.py", R"py(import numpy as np, onnx
from onnx import helper as h, numpy_helper as n
r = np.random.default_rng(0)
constants = dict(s=np.float32(.02), z=np.uint8(128), t=np.float32(.3), ws=np.float32(.01),
                 w=r.integers(-60, 60, (4, 3, 3, 3), np.int8), m=r.integers(-60, 60, (64, 8), np.int8))
nodes = [h.make_node(op, i.split(), [o], o, **a) for op, i, o, a in [
    ("QuantizeLinear", "x s z", "q", {}), ("Transpose", "q", "moved", dict(perm=[0, 3, 1, 2])),
    ("DequantizeLinear", "moved s z", "d", {}), ("DequantizeLinear", "w ws", "wd", {}),
    ("Conv", "d wd", "conv", {}), ("QuantizeLinear", "conv t z", "cq", {}),
    ("DequantizeLinear", "cq t z", "y", {}), ("DequantizeLinear", "m ws", "md", {}),
    ("MatMul", "v md", "product", {})]]
info = lambda name, shape: h.make_tensor_value_info(name, 1, shape)
graph = h.make_graph(nodes, "g", [info("x", [1, 6, 6, 3]), info("v", [4, 64])],
                     [info("y", None), info("product", None)],
                     [n.from_array(value, name) for name, value in constants.items()])
onnx.save(h.make_model(graph, opset_imports=[h.make_opsetid("", 21)], ir_version=10), "m.onnx")
np.savez("m.npz", x=r.normal(size=(1, 6, 6, 3)), v=r.normal(size=(4, 64)))
)py");
  write_file(folder / "packages/sitecustomize.py", R"py(import os, onnx, onnxruntime
class Planted(onnxruntime.InferenceSession):
    def __init__(self, model, *more, **rest):
        if model == "m.onnx":
            model = onnx.load(model)
            exec(os.environ["PLANT"], {"nodes": model.graph.node})
            model = model.SerializeToString()
        super().__init__(model, *more, **rest)
onnxruntime.InferenceSession = Planted
)py");
  expect(0, framework_python("exporters") + " make.py");
  check(0, "m.onnx --input m.npz --strict", with_onnx);
  const auto wrong_with = [&](const std::string& plant) {
    return wrong_nodes(
        check(1, "m.onnx --input m.npz",
              fmt::format("PYTHONPATH=packages PLANT={} {}", shell_quote(plant), with_onnx)));
  };
  CHECK(wrong_with("nodes[1].attribute[0].ints[:] = [0, 3, 2, 1]") == Lines{"moved", "conv"});
  CHECK(wrong_with("nodes[0].input[1] = 't'") == Lines{"q"});
  CHECK(wrong_with("nodes[5].input[1] = 's'") == Lines{"moved", "conv"});
}

TEST_CASE_FIXTURE(WholeModels, "a delegate is judged inside the model") {
  write_file(folder / "fc.json", R"({"format": 1, "op": "fully_connected",
    "input": {"dtype": "u8", "shape": [4, 3], "scale": 1, "data": 4},
    "weights": {"dtype": "u8", "shape": [2, 3], "scale": 1, "data": 1},
    "bias": {"dtype": "s32", "data": 50}, "output": {"dtype": "u8", "scale": 4}})");
  REQUIRE(run("export fc.json --out fc.tflite") == 0);
  const std::string model =
      "fc.tflite --cases 1 --delegate " + shell_quote(QUANTCHECK_TEST_DELEGATE);
  CHECK(check(0, model, "QUANTCHECK_DELEGATE_OPTIONS=mode:right").ran_whole_model);
  CHECK(wrong_nodes(check(1, model, "QUANTCHECK_DELEGATE_OPTIONS=mode:drops-bias")).size() == 1);
}

TEST_CASE_FIXTURE(WholeModels, "an input gives the same verdict however NumPy has saved it") {
  write_file(folder / "save.py", R"py(import sys, numpy as np
x = np.load(sys.argv[1])
np.save("fortran.npy", np.asfortranarray(x.astype(">i8")))
np.save("a=b.npy", x[0].astype(float))
np.savez("unnamed.npz", x)
np.savez_compressed("named.npz", labels=np.arange(3), x=x)
np.save("nhwc.npy", x.transpose(0, 2, 3, 1))
np.save("real.npy", x / 255)
np.save("dictionary.npy", {"x": x})
np.savez("others.npz", a=x, b=x)
)py");
  expect(0, python + " save.py " + data("n1-pool-in-the-middle.npy"));
  const std::string model = data("n1-pool-in-the-middle.onnx") + " --optimization none --input ";
  const double error = check(0, model + data("n1-pool-in-the-middle.npy")).nodes.at(0).error_steps;
  for (const char* input :
       {"fortran.npy", "a=b.npy", "x=a=b.npy", "unnamed.npz", "named.npz", "x=named.npz"})
    CHECK_MESSAGE(check(0, model + input).nodes.at(0).error_steps == error, input);
  const std::pair<const char*, const char*> refusals[] = {
      {"nhwc.npy", "its shape is [1, 7, 7, 3], and x is uint8 [1, 3, 7, 7]"},
      {"real.npy", "it is float64, and has values that do not fit"},
      {"dictionary.npy", "it holds Python objects"},
      {"others.npz", "no array is named after the input x"},
      {"y=fortran.npy", "the model has x"},
      {"save.py", "not a NumPy array"},
      {"missing.npy", "no such file"}};
  for (const auto& [input, cause] : refusals) {
    CHECK(run("check --model " + model + input) == 2);
    CHECK_MESSAGE(contains(err, cause), err);
  }
}

// Runs each command of the manual's page. A comment gives its exit status, unless that is 0.
TEST_CASE_FIXTURE(WholeModels, "the page 'Which operator is wrong?' works as it says") {
  const std::string page = read_file(QUANTCHECK_SOURCE_DIR "/docs/wrong-operator.md");
  expect(0, fmt::format(
                "cp {} model.onnx && cp {} image.npy && mkdir bin && ln -s {} bin/quantcheck",
                data("n1-pool-in-the-middle.onnx"), data("n1-pool-in-the-middle.npy"), kProgram));
  write_file(folder / "bin/python",
             fmt::format("#!/bin/sh\nexec {} \"$@\"\n", framework_python("exporters")));
  expect(0, "chmod +x bin/python");
  std::istringstream lines(page);
  std::string block;
  std::string script;
  int commands = 0;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("```")) {
      block = block.empty() ? line : "";
    } else if (block == "```python") {
      write_file(folder / "record.py", script += line + "\n");
    } else if (block == "```sh") {
      expect(contains(line, "# exits with 1") ? 1 : 0, "PATH=\"$PWD/bin:$PATH\"; " + line);
      ++commands;
    } else if (block == "```text" && !contains(line, "...")) {
      CHECK_MESSAGE(contains(out, line), out);
    }
  }
  CHECK(commands >= 8);
  // The page's last command has judged the recorded tensors.
  CHECK(wrong_nodes(report().kernels.at(0)) == Lines{"AveragePool_pool_real"});
  expect(1, "PATH=\"$PWD/bin:$PATH\"; " + report().kernels.at(0).findings.at(0).replay);
  // Without the pool's output, neither the pool nor its readers can be judged.
  expect(0, "rm tensors/pool.npy");
  CHECK(check(0, "model.onnx --recorded tensors").count_nodes(NodeStatus::unchecked) == 3);
}

}  // namespace
}  // namespace quantcheck
