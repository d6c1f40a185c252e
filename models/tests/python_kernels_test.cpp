// Tests a user's kernel in Python and a TFLite delegate, as users run them.
#include "models/tests/test_support.h"

namespace quantcheck {
namespace {

using namespace testing;

struct Python : Shell {
  // Returns the manual's own example, so that the example cannot go stale.
  static std::string example(std::string_view heading = "## Your own kernel") {
    const std::string manual = read_file(QUANTCHECK_SOURCE_DIR "/docs/python-kernels.md");
    const size_t start =
        manual.find("```python\n", manual.find(heading)) + std::string_view("```python\n").size();
    return manual.substr(start, manual.find("```", start) - start);
  }

  int run_with(const std::string& interpreter, const std::string& arguments) {
    return shell(fmt::format("QUANTCHECK_PYTHON={} {} {}", interpreter, kProgram, arguments));
  }

  int check(const std::string& source, const std::string& command = "replay case.json") {
    write_file(folder / "my kernel.py", source);
    return run_with(python, command + " --plugin 'my kernel.py'");
  }

  int check_example(const std::string& from, const std::string& to) {
    std::string source = example();
    REQUIRE(contains(source, from));
    return check(source.replace(source.find(from), from.size(), to));
  }

  int delegate(const std::string& command, const std::string& options,
               const std::string& quantizer = "") {
    return shell(fmt::format(
        "QUANTCHECK_DELEGATE_OPTIONS={} QUANTCHECK_DELEGATE_QUANTIZER={} {} {} --plugin {}",
        shell_quote(options), quantizer, kProgram, command, shell_quote(QUANTCHECK_TEST_DELEGATE)));
  }

  // The case is too large for replay to diagnose, which would take hundreds of runs.
  Python() {
    write_file(folder / "case.json", R"({"format": 1, "op": "fully_connected",
      "input": {"dtype": "u8", "shape": [500, 50], "scale": 1, "zero_point": 3, "data": 4},
      "weights": {"dtype": "u8", "shape": [40, 50], "scale": 1, "data": 1},
      "bias": {"dtype": "s32", "data": 50}, "output": {"dtype": "u8", "scale": 1}})");
  }

  const std::string python = framework_python("tflite");
};

TEST_CASE_FIXTURE(Python, "a right kernel passes, and each way of going wrong is a finding") {
  CHECK(check(example(), "check --cases 100") == 0);
  CHECK(contains(out, "acme/fc: 100 cases"));
  CHECK(check_example(" - x.zero_point[0]", "") == 1);
  CHECK(check_example("    return np", "    np") == 1);
  CHECK(contains(out, "never written"));
  CHECK(check_example(".astype(p.output.dtype)", "") == 1);
  CHECK(contains(out, "the result is float64"));
  CHECK(check_example("def run(p, state):", "def run(p, state):\n    1 / 0") == 1);
  for (const char* part : {"Traceback (most recent call last):", "in run\n", "ZeroDivisionError"})
    CHECK_MESSAGE(contains(out, part), out);
  CHECK(check_example("def select(p):", "def select(p):\n    p.typo") == 1);
  CHECK(contains(out, "typo"));
  CHECK(check_example("def run(p, state):",
                      "def run(p, state):\n    np.lib.stride_tricks.as_strided(p.output.data, "
                      "[20001], [1])[:] = 0") == 1);
  CHECK(contains(out, "past the end of the output"));
  CHECK(contains(out, "my kernel.py\", line "));
}

TEST_CASE_FIXTURE(Python, "a kernel may declare a domain, row strides and slack") {
  std::string source = example();
  const std::string select = "select=select";
  source.replace(source.find(select), select.size(), R"(row_strides=True, overread={"weights": 16},
    domain="op == fully_connected and output_type == u8 and bias != f32 and rows < 500")");
  CHECK(check(source, "check --cases 100 --json report.json") == 0);
  CHECK(report().kernels.at(0).covered.at("row-gaps") > 0);
  CHECK(check(source, "list") == 0);
  CHECK(contains(out, "over-read 16 (weights)"));
  CHECK(check(source) == 77);
  CHECK(contains(out, "domain needs rows < 500, and rows is 500"));
}

TEST_CASE_FIXTURE(Python, "a kernel gets each kind of attribute, and may declare an accuracy") {
  const std::string source = R"py(import numpy as np
from quantcheck import Kernel

def run(p, state):
    x, y = p.inputs[0], p.output
    real = x.data.astype(float) - x.zero_point[0]
    ratio = x.scale[0] / y.scale[0]
    if p.op == "rearrange":
        assert p.attributes["movement"] == "transpose"
        steps = real.transpose(p.attributes["permutation"]) * ratio
    else:
        steps = real * np.rint(np.where(real < 0, p.attributes["alpha"], 1) * ratio * 256) / 256
    return np.clip(np.rint(steps) + y.zero_point[0], p.output_min, p.output_max).astype(y.dtype)

KERNELS = [Kernel(name="acme/two", run=run,
                  domain="op == leaky_relu or (op == rearrange and movement == transpose)",
)py";
  CHECK(check(source + "accuracy='multiplier_fraction_bits = 8 if op == leaky_relu')]",
              "check --cases 200") == 0);
  CHECK(check(source + ")]", "check --cases 200 --fail-fast") == 1);
}

TEST_CASE_FIXTURE(Python, "a kernel gets the formats that it declares, and no others") {
  CHECK(check(example("## Number formats"), "check --cases 150 --json report.json") == 0);
  for (const char* trait : {"float-input", "under-8-bit-weights", "short-last-block", "offsets"})
    CHECK_MESSAGE(report().kernels.at(0).covered.at(trait) > 0, trait);
  CHECK(check(example() + R"(
def strict(p):
    assert {t.type for t in (*p.inputs, p.weights, p.bias, p.output) if t} <= {"u8", "s8", "s32", "f32"}
    assert p.quantizer == "none" and not (p.weights and (p.weights.block or p.weights.offset))
    return select(p)
KERNELS[0].select = strict
)",
              "check --cases 20") == 0);
  CHECK(check_example("select=select",
                      "select=select, formats=__import__('quantcheck').Formats(weights='int4')") ==
        2);
  CHECK(contains(err, "formats.weights is 'int4', which is not one of u8"));
}

TEST_CASE_FIXTURE(Python, "a kernel sees 16-bit and 64-bit integers, and can pack its weights") {
  write_file(folder / "case.json", R"({"format": 1, "op": "fully_connected",
    "input": {"dtype": "s16", "shape": [1, 3], "scale": 1, "data": [-30000, 2, 300]},
    "weights": {"dtype": "s4", "shape": [1, 3], "scale": 1, "data": [-8, 7, -1]},
    "bias": {"dtype": "s64", "data": 5000000000}, "output": {"dtype": "s16", "scale": 1000000}})");
  CHECK(check(example() + R"(
from quantcheck import Formats, pack
def packs(p):
    assert pack(p.weights.data, 4).tolist() == [[0x78, 0x0F]]
    assert pack([1, -2, 0, -1, 1], 2).tolist() == [0b11001001, 1]
KERNELS = [Kernel(name="acme/wide", domain="op == fully_connected", prepare=packs, run=run,
                  formats=Formats(inputs="s16", weights="s4", biases="s64", outputs="s16"))]
)") == 0);
}

TEST_CASE_FIXTURE(Python, "a kernel gets the tables, the scales and the inputs of its encodings") {
  CHECK(check(R"(import numpy as np
from quantcheck import Formats, Kernel
def reals(t):
    values = np.take(t.table, t.data) if t.table else t.data.astype(np.float64)
    rows = values.reshape(-1, values.shape[-1])
    blocks = -(-rows.shape[1] // t.block)
    def spread(items):
        return np.repeat(np.reshape(items, (-1, blocks)), t.block, axis=1)[:, :rows.shape[1]]
    return (rows - spread(t.zero_point)) * spread(t.scale) + (spread(t.offset) if t.offset else 0)
def run(p, _):
    if p.output.data.size == 0:
        return None
    assert p.weights.encoding != "q4_K" or len(p.weights.scale) == 8 * len(p.weights.super_scale)
    sums = reals(p.inputs[0]) @ reals(p.weights).T + (p.bias.data if p.bias else 0)
    return np.clip(sums, *p.clamp).astype("f4").reshape(p.output.data.shape)
KERNELS = [Kernel(name="acme/encoded", domain="op == fully_connected", run=run,
                  formats=Formats(encodings=["q4_K", "mxfp4", "mxfp8_e4m3"]))]
)",
              "check --cases 100") == 0);
  CHECK(contains(out, "100 cases"));
}

TEST_CASE_FIXTURE(Python, "a bf16 output may be given in four ways, and must be given") {
  // 259 is halfway between two bf16 values, and the even one is 260.
  write_file(folder / "case.json",
             R"({"format": 1, "op": "fully_connected", "quantizer": "row-symmetric",
    "input": {"dtype": "bf16", "shape": [30000, 1], "data": 37},
    "weights": {"dtype": "s8", "shape": [1, 1], "scale": 1, "scale_dtype": "f16", "data": 7},
    "output": {"dtype": "bf16"}})");
  const std::string start = R"(import ml_dtypes
from quantcheck import Formats, Kernel
def product(p):
    assert (p.quantizer, p.weights.scale_type, p.inputs[0].buffer[0, 0]) == ("row-symmetric", "f16", 0x4214)
    return p.inputs[0].data * p.weights.data
def rounded(p):
    return product(p).astype(ml_dtypes.bfloat16)
def kernels(*runs):
    formats = Formats(inputs="bf16", outputs="bf16", scales="f16", quantizers="row-symmetric")
    return [Kernel(name=f"acme/{i}", domain="rows > 0", run=run, formats=formats) for i, run in enumerate(runs)]
)";
  CHECK(check(start + R"(KERNELS = kernels(lambda p, _: product(p), lambda p, _: rounded(p),
    lambda p, _: p.output.data.__setitem__(..., product(p)),
    lambda p, _: p.output.buffer.__setitem__(..., rounded(p).view("u2"))))") == 0);
  CHECK(contains(out, "acme/3"));
  CHECK(check(start + "KERNELS = kernels(lambda p, _: None)") == 1);
  CHECK(contains(out, "never written"));
}

TEST_CASE_FIXTURE(Python, "TFLite runs a model's hybrid layer only by the quantizer that it uses") {
  // The reference resolver stops at version 11, and the optimized code for int4 is symmetric.
  write_file(folder / "case.json", R"({"format": 1, "op": "fully_connected",
    "form": {"operator": "FULLY_CONNECTED", "version": 12}, "quantizer": "row-asymmetric",
    "input": {"dtype": "f32", "shape": [1, 32], "data": [255, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
                                                         1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]},
    "weights": {"dtype": "s4", "shape": [4, 32], "scale": [1, 2, 3, 4], "data": -7},
    "output": {"dtype": "f32"}})");
  expect(0, kProgram + " replay case.json --kernel 'tflite/*'");
  for (const std::string name : {"reference", "xnnpack"})
    CHECK_MESSAGE(contains(out, "PASS  case.json on tflite/" + name), out);
}

TEST_CASE_FIXTURE(Python, "a failure in the run as the other operator is saved as that operator") {
  // TensorFlow 2.19 divides by an empty batch in its depthwise conv only.
  write_file(folder / "case.json", R"({"format": 1, "op": "conv",
    "input": {"dtype": "s8", "shape": [0, 1, 1, 1], "scale": 1, "data": []},
    "weights": {"dtype": "s8", "shape": [1, 1, 1, 1], "scale": 1, "data": 0},
    "output": {"dtype": "s8", "scale": 1}})");
  expect(1, kProgram + " shrink case.json --kernel tflite/optimized --no-known --out small.json");
  CHECK(contains(text("small.json"), R"("path": "depthwise_conv_2d-int8")"));
}

TEST_CASE_FIXTURE(Python, "a delegate gets hybrid layers once its quantizer is named") {
  const std::string search =
      "check --cases 30 --where 'op == fully_connected and input_type == f32 and weight_type == s8 "
      "and granularity == tensor and ";
  CHECK(delegate(search + "quantizer == row-asymmetric'", "", "reference") == 0);
  CHECK(contains(out, "30 cases"));
  CHECK(delegate(search + "quantizer == none'", "", "none") == 0);
  CHECK(contains(out, "30 cases"));
  write_file(folder / "case.json",
             R"({"format": 1, "op": "fully_connected", "quantizer": "row-symmetric",
    "input": {"dtype": "f32", "shape": [500, 50], "data": 4},
    "weights": {"dtype": "s8", "shape": [40, 50], "scale": 1, "data": 1},
    "bias": {"dtype": "f32", "data": 50}, "output": {"dtype": "f32"}})");
  CHECK(delegate("replay case.json", "mode:drops-bias", "reference") == 1);
  CHECK(delegate("replay case.json", "mode:drops-bias") == 77);
  CHECK(contains(out + err, "does not declare f32 inputs"));
}

TEST_CASE_FIXTURE(Python, "breakpoint() works under --debug") {
  std::string source = example();
  source.insert(source.find("    weights = "), "    breakpoint()\n");
  write_file(folder / "commands", "p w.shape\nc\nc\nc\nc\n");
  CHECK(check(source, "< commands replay case.json --debug") == 0);
  CHECK(contains(out, "(Pdb) (40, 50)"));
}

TEST_CASE_FIXTURE(Python, "a bad file or interpreter gets exit 2 and the cause") {
  CHECK(check("\nimport no_such_module\n") == 2);
  CHECK(contains(err, "line 2: ModuleNotFoundError"));
  CHECK(check("x = 1\n") == 2);
  CHECK(contains(err, "must define KERNELS"));
  CHECK(check_example("select=select", "select=select, rounding='up'") == 2);
  CHECK(contains(err, "rounding is 'up'"));
  CHECK(run_with("./no-python", "list --plugin 'my kernel.py'") == 2);
  CHECK(contains(err, "cannot run ./no-python"));
  write_file(folder / "bare", "#!/bin/sh\nexec " + python + " -S \"$@\"\n");
  REQUIRE(shell("chmod +x bare") == 0);
  CHECK(run_with("./bare", "list --plugin 'my kernel.py'") == 2);
  CHECK(contains(err, "cannot import numpy"));
  CHECK(run_with("./bare", "list --kernel 'tflite/*'") == 0);
  CHECK_FALSE(contains(out, "unavailable"));
  CHECK(run_with("./no-python", "list --kernel 'tflite/*'") == 0);
  CHECK(contains(out, "unavailable"));
}

TEST_CASE_FIXTURE(Python, "a delegate is tested, and TFLite's own kernel never stands in for it") {
  CHECK(delegate("check --cases 100 --where 'op == fully_connected and input_type == u8'", "") ==
        0);
  CHECK(contains(out, "tflite/delegate/test_delegate: 100 cases"));
  CHECK(delegate("replay case.json", "mode:drops-bias") == 1);
  CHECK(delegate("replay case.json", "mode:idle") == 77);
  CHECK(delegate("check --suite teflon --shard 0/1000 --where 'in_w == 4'", "mode:right") == 2);
  CHECK(contains(err, "leaves the operator to TFLite"));
  CHECK(delegate("list", "speed:9") == 2);
  CHECK(contains(err, "the only option is mode"));
}

TEST_CASE_FIXTURE(Python, "TFLite is loaded from its small packages where TensorFlow is missing") {
  // TensorFlow's own public Interpreter stands in for each package, since they are builds of it.
  write_file(folder / "packages/sitecustomize.py", R"(import importlib.util
find = importlib.util.find_spec
importlib.util.find_spec = lambda name, *rest: None if name == "tensorflow" else find(name, *rest)
)");
  write_file(folder / "packages/ai_edge_litert/__init__.py", "");
  write_file(folder / "packages/ai_edge_litert/interpreter.py",
             "from tensorflow.lite.python.interpreter import *\n");
  write_file(folder / "packages/ai_edge_litert-2.3.0.dist-info/METADATA", "");
  const std::string start = "PYTHONPATH=\"$PWD/packages\" " + kProgram;
  expect(0, start + " replay case.json --kernel tflite/xnnpack --json report.json");
  CHECK(contains(text("report.json"), "litert-2.3.0"));
  expect(0, "mv packages/ai_edge_litert packages/tflite_runtime && " + start +
                " list --kernel 'tflite/*'");
  CHECK_FALSE(contains(out, "unavailable"));
  expect(0, "rm -r packages/tflite_runtime && " + start + " list --kernel 'tflite/*'");
  CHECK(contains(out, "has none of tensorflow, ai_edge_litert, tflite_runtime"));
}

TEST_CASE_FIXTURE(Python, "a delegate sees the version and the release that the converter writes") {
  write_file(folder / "dump.py", fmt::format(R"(import pathlib
from quantcheck import Kernel, Unsupported
from quantcheck_tflite import model
def run(p, state):
    pathlib.Path("{}").write_bytes(model.build(p))
    raise Unsupported()
KERNELS = [Kernel(name="dump/model", select=model.operator_for, run=run)]
)",
                                             (folder / "seen.tflite").string()));
  CHECK(run_with(python, "replay --plugin dump.py " +
                             shell_quote(test_file("deconv-relu.json").string())) == 77);
  CHECK(only_layer(text("seen.tflite")).form.version == 4);
  CHECK(contains(text("seen.tflite"), "2.13.0"));
}

}  // namespace
}  // namespace quantcheck
