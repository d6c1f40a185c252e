#include "cmake/tests/testing.h"
#include "corpus/known.h"
#include "corpus/raw_case.h"
#include "corpus/store.h"
#include "corpus/title.h"
#include "generators/cases.h"

namespace quantcheck {
namespace {

using testing::contains;

// Format 1 with every conv key. Later releases must read this text as it stands.
const std::string kClean = R"({
  "format": 1, "op": "conv", "layout": "NCHW", "groups": 2,
  "strides": [2], "dilations": [1], "pads_begin": [1], "pads_end": [0], "threads": 3,
  "input": {"dtype": "u8", "shape": [1, 2, 2], "scale": 0.5, "zero_point": 3, "data": [1, 2, 3, 255]},
  "weights": {"dtype": "s8", "shape": [4, 1, 2], "scale": [1.0, 2.0], "zero_point": [0, 1, 2, 3], "data": 7},
  "bias": {"dtype": "f32", "data": [0.25, 0, 0, -1]},
  "output": {"dtype": "s8", "scale": 4.0, "zero_point": -5, "min": -5, "max": 100, "data": [1, 2, 3, 4]},
  "tolerance": "steps",
  "finding": {"kernel": "acme/avx2", "kind": "mismatch", "cause": null,
              "known": {"reason": "ticket 7", "where": "groups > 1"}},
  "note": "text"
})";

std::string with(const std::string& from, const std::string& to, std::string text = kClean) {
  REQUIRE(contains(text, from));
  return text.replace(text.find(from), from.size(), to);
}

TEST_CASE("a format 1 file means what it says") {
  const CaseFile file = parse_case(kClean, "clean.json");
  const Case& test = file.test;
  CHECK(test.input() ==
        Tensor{DType::u8, {1, 2, 2}, {0.5F}, {3}, {1, 3, 2, 255}});  // Channels last.
  CHECK(test.weights ==
        Tensor{DType::s8, {4, 2, 1}, {1, 1, 2, 2}, {0, 1, 2, 3}, std::vector(8, 7)});
  CHECK(test.windows == std::vector<Window>{{2, 1, 1, 0, 0}});
  CHECK(test.output == Output{DType::s8, 4.0F, -5, -5, 100});
  CHECK(test.bias == Bias{DType::f32, {0.25, 0, 0, -1}});
  CHECK(test.threads == 3);
  CHECK(file.recorded.back() == Values{1, 2, 3, 4});
  CHECK(known_finding_in({"clean.json", file})->concerns("acme/avx2"));
  CHECK_FALSE(known_finding_in({"clean.json", file})->concerns("acme/neon"));
  CHECK(format_case(parse_case(format_case(file), "again.json")) == format_case(file));
}

TEST_CASE("every generated case survives being written and read") {
  for (uint64_t i = 0; i < 400; ++i) {
    Random random(1, i);
    const Case test = draw_case(random, {{.reuse_across_shapes = true,
                                          .reuse_across_parameters = true,
                                          .formats = i % 2 == 0 ? Formats{} : every_format()}});
    REQUIRE(parse_case(format_case({test}), "drawn.json").test == test);
  }
}

TEST_CASE("a negative zero keeps its sign, in the data and in the parameters of blocks") {
  const std::string text = format_case(parse_case(R"({"format": 1, "op": "fully_connected",
    "input": {"dtype": "f16", "shape": [1, 2], "data": [0.0, -0.0]},
    "weights": {"dtype": "u4", "shape": [1, 2], "block": 1, "scale": [0.0, -0.0], "data": 1},
    "output": {"dtype": "f32"}})",
                                                  "zeros.json"));
  CHECK(contains(text, R"("data": [0.0, -0.0])"));
  CHECK(contains(text, R"("scale": [0.0, -0.0])"));
}

TEST_CASE("a file in a newer number format means what it says, or names what is wrong") {
  const std::string text = R"({"format": 1, "op": "fully_connected", "quantizer": "block-symmetric",
    "input": {"dtype": "torch.bfloat16", "shape": [1, 3], "data": [0.1, 2, -4]},
    "weights": {"dtype": "uint4", "shape": [2, 3], "block": 2, "scale_dtype": "fp16",
                "scale": [[0.5, 0.1], [1, 2]], "zero_point": 8, "offset": [1, 0], "data": 9},
    "output": {"dtype": "bf16", "min": 0}})";
  const Case test = parse_case(text, "q4.json").test;
  CHECK(test.input().value(0) == 0.10009765625);
  CHECK(test.weights.scale == std::vector{0.5F, 0.0999755859375F, 1.0F, 2.0F});
  CHECK(test.weights.zero_point == std::vector(4, 8));
  CHECK(test.weights.offset == std::vector<float>{1, 1, 0, 0});
  CHECK(reference_of(test).real(1) == 0.10009765625 + 2 - 8);
  const std::array<std::string, 3> rows[] = {
      {"\"data\": 9", "\"data\": 16", "weights.data: 16 (value 0) is not in the range of u4"},
      {"[1, 2]]", "[1]]", "weights.scale[1]: has 1 entries for 2 blocks"},
      {"[1, 0]", "[1, 0, 1]", "weights.offset: has 3 entries; give 1, one per output channel (2)"},
      {"[1, 0]", "1e9", "weights.offset: 1000000000 is outside the range of f16"},
      {"0.5", "1e-9", "weights.scale[0][0]: 1e-09 is outside the range of f16"},
      {"\"block\": 2", "\"block\": 0", "weights.block: 0 is outside"},
      {"[1, 3], ", "[1, 3], \"scale\": 2, ", "input.scale: a float input holds its real values"},
      {"\"bf16\"", "\"u8\", \"scale\": 1", "output.dtype: must be a float"},
      {"block-symmetric", "blocks", "quantizer: 'blocks' is not one of"}};
  for (const auto& row : rows)
    CHECK_THROWS_WITH(parse_case(with(row[0], row[1], text), "q4.json"),
                      doctest::Contains(row[2].c_str()));
}

TEST_CASE("files as people write them give the same case") {
  std::string little = "\xFF\xFE";
  std::string big = "\xFE\xFF";
  std::string windows;
  for (const char c : kClean) {
    little += {c, '\0'};
    big += {'\0', c};
    windows += c == '\n' ? "\r\n" : std::string(1, c);
  }
  for (const std::string& text :
       {little, big, windows, "\xEF\xBB\xBF" + kClean,
        "// comment\n" + with("\"op\"", "/* which */ \"op\""),
        with("[1, 2, 3, 255]", "[[[1, 2], [3, 255.0]]]"), with("\"u8\"", "\"uint8\""),
        with("\"u8\"", "\"torch.quint8\""), with("\"conv\"", "\"Conv\""),
        with("\"NCHW\"", "\"nchw\""), with("\"groups\": 2", "\"Groups\": 2.0")}) {
    CHECK(parse_case(text, "variant.json").test == parse_case(kClean, "clean.json").test);
  }
}

TEST_CASE("row gaps are kept by both formats, and count toward the limit") {
  const std::string text =
      R"({"format": 1, "op": "fully_connected", "row_gaps": {"input": 3, "output": 5},
    "input": {"dtype": "u8", "shape": [100, 1], "scale": 1, "data": 3},
    "weights": {"dtype": "s8", "shape": [1, 1], "scale": 1, "data": 5}, "output": {"dtype": "s32"}})";
  const CaseFile file = parse_case(text, "gaps.json");
  CHECK(file.test.gaps == RowGaps{3, 5});
  CHECK(parse_case(format_case(file), "again.json").test == file.test);
  CHECK(parse_case(format_raw_case("acme/fc", file.test), "crash-1").test == file.test);
  const std::string vast = with("\"output\": 5", "\"output\": 50000000", text);
  CHECK(contains(testing::error_of([&] { parse_case(vast, "vast.json"); }), "row_gaps: more than"));
}

TEST_CASE("a bad file is refused with its name, the field and the value") {
  const std::array<std::string, 3> rows[] = {
      {"\"format\": 1", "\"format\": 2, \"new\": 0", "format: 2 is newer"},
      {"\"format\": 1,", "", "format: is missing"},
      {"\"conv\"", "\"pool\"", "op: 'pool' is not one of"},
      {"\"strides\"", "\"stirdes\"", "\"stirdes\"; the nearest valid one is \"strides\""},
      {"\"zero_point\": 3", "\"zeropoint\": 3", "input: unknown key"},
      {"\"threads\": 3", "\"row_gaps\": {\"input\": 1}", "row_gaps: only an FC or a channels-last"},
      {"\"threads\": 3", "\"row_gaps\": {\"input\": -1}", "row_gaps.input: -1"},
      {"\"strides\": [2]", "\"strides\": [0]", "strides: 0 is outside"},
      {"\"strides\": [2]", "\"strides\": [2, 2]", "strides: has 2 entries"},
      {"\"pads_begin\": [1]", "\"pads_begin\": [-1]", "pads_begin: -1"},
      {"\"dilations\": [1]", "\"dilations\": [9]", "input.shape: spatial axis 0 has no output"},
      {"\"groups\": 2", "\"groups\": 2, \"groups\": 1", "groups: is given twice"},
      {"[1, 2, 2], \"scale\"", "[1, 3, 2], \"scale\"", "groups: 2 does not divide the 3 input"},
      {"[1, 2, 2], \"scale\"", "[1000000, 2, 1000000], \"scale\"",
       "input.shape: more than the limit"},
      {"[1, 2, 3, 255]", "[1, 2, 3]", "input.data: has 3 values"},
      {"[1, 2, 3, 255]", "[1, 2, 3, 256]", "input.data: 256"},
      {"[1, 2, 3, 255]", "[1, 2, 3, 2.5]", "input.data: 2.5"},
      {"[1, 2, 3, 255]", "[[1, 2, 3, 255]]", "input.data: is not nested as"},
      {"\"scale\": 0.5", "\"scale\": 0", "input.scale: 0 is not a positive"},
      {"\"scale\": 0.5", "\"scale\": 1e60", "input.scale: 1e+60"},
      {"\"scale\": 0.5", "\"scale\": NaN", "input.scale: not valid JSON"},
      {"\"zero_point\": 3", "\"zero_point\": -1", "input.zero_point: -1"},
      {"[1.0, 2.0]", "[1.0, 2.0, 3.0]", "weights.scale: has 3 entries"},
      {"[0.25, 0, 0, -1]", "[0.25]", "bias.data: has 1 values"},
      {"\"min\": -5", "\"min\": 101", "output.min: 101 is above max"},
      {"\"scale\": 4.0, ", "", "output.scale: is missing"},
      {"\"threads\": 3", "\"threads\": 0", "threads: 0"},
      {"groups > 1", "grops > 1", "finding.known.where: in condition"},
      {"\"text\"", std::string(100, '[') + std::string(100, ']'), "nested deeper"}};
  for (const auto& row : rows) {
    const std::string error =
        testing::error_of([&] { parse_case(with(row[0], row[1]), "bad.json"); });
    CHECK_MESSAGE((error.starts_with("bad.json: ") && contains(error, row[2])), row[1],
                  " gave: ", error);
  }
  for (size_t length = 0; length < kClean.size(); length += 7) {
    CHECK_THROWS(parse_case(kClean.substr(0, length), "cut.json"));
  }
}

TEST_CASE("a saved case has a stable name, and is never overwritten") {
  const testing::Scratch scratch;
  CaseFile file = parse_case(kClean, "clean.json");
  file.finding->kernel = "../acme/avx2";
  const std::filesystem::path path = save_case(scratch / "new/corpus", file);
  CHECK(path.parent_path() == scratch / "new/corpus");
  CHECK(path.filename().string().starts_with("acme-avx2-mismatch-conv-"));
  CHECK(save_case(scratch / "new/corpus", file) == path);
  file.finding->known.reset();
  CHECK(save_case(scratch / "new/corpus", file) != path);
  CHECK(read_case(path).finding->known);

  write_file(scratch / "new/bad.json", "{");
  const Corpus corpus = read_corpus(scratch / "new");
  CHECK(corpus.findings.size() == 2);
  CHECK(corpus.errors.size() == 1);
  CHECK(
      contains(testing::error_of([&] { write_file(path / "below-a-file", ""); }), "cannot write"));
}

TEST_CASE("the manual links to every known finding") {
  const std::string manual = read_file(QUANTCHECK_SOURCE_DIR "/docs/libraries.md");
  const std::filesystem::path folder = QUANTCHECK_SOURCE_DIR "/corpus/cases";
  const Corpus corpus = read_corpus(folder);
  CHECK(corpus.errors.empty());
  CHECK_FALSE(corpus.findings.empty());
  for (const KnownFinding& known : corpus.known) {
    const std::string name = known.path.lexically_relative(folder).string();
    CHECK_MESSAGE(contains(manual, "(../corpus/cases/" + name + ")"), name);
  }
}

TEST_CASE("a finding's facts come from its keys, and from its note only in an older file") {
  CaseFile file{.finding = FindingRecord{.kind = "mismatch"},
                .note = "2 of 4 outputs are wrong when the threads overlap"};
  CHECK(title_of(file).starts_with(file.note + ": "));
  CHECK(failed_run_of(file) == FailedRun::overlapped);
  file.finding->symptom = "outputs are wrong";
  CHECK(title_of(file).starts_with("outputs are wrong: "));
  CHECK(failed_run_of(file) == FailedRun::ordinary);
}

TEST_CASE("a title leaves out what its kind of layer says, and puts the telling terms first") {
  const auto title = [](const char* condition) {
    return title_of(Case{}, {.kind = "timeout", .condition = condition}, "run() hangs");
  };
  CHECK(title("op == fully_connected") == "hangs: FC");
  CHECK(title("op == fully_connected and output_type != s32 and depth >= 9 and rows == 1 and "
              "threads >= 2") ==
        "hangs: FC with depth >= 9 and rows == 1 and threads >= 2 and output_type != s32");
  CHECK(title("path != gemm and depth == 8") == "hangs: FC with depth == 8 and path != gemm");
}

}  // namespace
}  // namespace quantcheck
