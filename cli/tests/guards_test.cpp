// Tests bugs that leave a plain test's outputs right, and right kernels that look like them.
#include "cli/tests/guards_shell.h"
#include "corpus/known.h"

namespace quantcheck::testing {
namespace {

TEST_CASE_FIXTURE(Guards, "a result that depends on a new or a freed block is wrong, and says so") {
  CHECK(find("wrong/uninit-bias").cause == "uninitialized-memory");
  CHECK(find("wrong/uninit-pad").cause == "uninitialized-memory");
  CHECK(find("wrong/read-after-free").cause == "use-after-free");
}

TEST_CASE_FIXTURE(Guards, "a flag in a new or a freed block is also read as false") {
  for (const auto& [name, cause] : {std::pair{"wrong/unset-flag", "uninitialized-memory"},
                                    {"wrong/freed-flag", "use-after-free"}}) {
    const Finding finding = find(name, "");
    CHECK(finding.cause == cause);
    CHECK(finding.site == kZeroedHeapSite);
  }
}

TEST_CASE_FIXTURE(Guards, "damage to a block names the store, the malloc and the free") {
  const Finding freed = find("wrong/write-after-free");
  CHECK(freed.failure == "run() writes byte 5 of a heap block that it has freed (24 bytes)");
  CHECK(freed.title == "writes to a heap block that it has freed: FC");
  CHECK(freed.stack.at(0).ends_with(line_of("writes")));
  CHECK(freed.allocated.at(0).ends_with(line_of("allocates")));
  CHECK(freed.freed.at(0).ends_with(line_of("frees")));
  const Finding overrun = find("wrong/overrun");
  CHECK(overrun.stack.at(0).ends_with(line_of("overruns")));
  CHECK(overrun.allocated.at(0).ends_with(line_of("allocates three")));
  CHECK(overrun.freed.empty());
  CHECK(contains(out, "allocated #0 overrun at "));
  CHECK(find("wrong/overrun-of-nothing").site == "after heap block");
}

TEST_CASE_FIXTURE(Guards, "a debugger stops at a store that only a margin or a fill would show") {
  need("gdb");
  for (const auto& [name, comment] :
       {std::pair{"wrong/overrun", "overruns"}, {"wrong/write-after-free", "writes"}}) {
    shell("gdb -batch -nx -ex run --args " + on(name, "replay fc.json --debug"));
    CHECK_MESSAGE(contains(out, "SIGSEGV"), out, err);
    CHECK_MESSAGE(contains(out, line_of(comment)), out);
    expect(1, on(name, "replay fc.json --debug"));
  }
}

TEST_CASE_FIXTURE(Guards, "a write to an operand fails even if it is undone") {
  CHECK(find("wrong/borrows-input").failure == "run() writes byte 0 of the input");
  CHECK(find("wrong/borrows-weights").property == Property::inputs_unchanged);
}

TEST_CASE_FIXTURE(Guards, "state that operators share is one finding, unless it is declared") {
  for (const char* name : {"wrong/global-weights", "wrong/drops-table"}) {
    const Finding finding = find(name, "");
    CHECK(finding.property == Property::right_beside_other_operators);
    CHECK(finding.cause == "shared-state");
    CHECK(finding.title.starts_with("fails when other operators are alive: FC"));
    CHECK(contains(finding.advice, "QC_ONE_OPERATOR_AT_A_TIME"));
  }
  expect(0, on("right/one-at-a-time", "check --cases 100"));
  CHECK(kernel().exercised(Property::right_beside_other_operators) == 0);
}

TEST_CASE_FIXTURE(Guards,
                  "a companion's own bug does not fail the case, and is not called sharing") {
  expect(0, on("wrong/at-three", "replay fc.json"));
  const Finding finding = find("wrong/at-three", "--where 'depth == 3 or depth == 6'");
  CHECK(finding.property == Property::close_to_oracle);
}

TEST_CASE_FIXTURE(Guards,
                  "a bug in an operator's second call is found, and is not called sharing") {
  const Finding finding = find("wrong/keeps-input", "");
  CHECK(finding.property == Property::same_when_reused);
  CHECK(finding.site == kSecondCallSite);

  // This FC has no earlier calls, so it runs twice only beside the other operators.
  expect(1, on("wrong/wears-out", "replay fc.json"));
  CHECK(kernel().findings.at(0).site == kSecondCallSite);
  CHECK(kernel().findings.at(0).cause != "shared-state");

  expect(0, on("right/concat", "check --cases 100"));
  CHECK(kernel().exercised(Property::same_when_reused) > 0);
}

TEST_CASE_FIXTURE(Guards, "a concat gets empty inputs among the others") {
  CHECK(contains(find("wrong/stops-at-empty").case_text, "u8[0]"));
  // No case meets this condition, but the kernel's domain is not the reason.
  expect(2, on("right/concat", "check --where 'inputs == 5000'"));
  CHECK_MESSAGE(contains(err, "no generated case that it takes meets --where"), err);
}

TEST_CASE_FIXTURE(Guards, "a known finding of the new kinds stays known, and excuses no other") {
  for (const char* name : {"wrong/global-weights", "wrong/write-after-free"}) {
    expect(1, on(name, "check --cases 20"));
    const std::string file = kernel().findings.at(0).file;
    expect(0, fmt::format("{} known {} --plugin {} --reason Later --cases 20 --where 'depth < 9'",
                          kProgram, file, shell_quote(plugin)));
    expect(0, on(name, "replay " + file));
    CHECK_MESSAGE(contains(out, "KNOWN "), out);
    const KnownFinding known = known_finding_in({file, read_case(folder / file)}).value();
    CHECK_FALSE(known.excuses({Kind::mismatch, ""}));
    CHECK_FALSE(known.excuses({Kind::out_of_bounds, "after heap block", Access::write}));
  }
}

TEST_CASE_FIXTURE(Guards, "a steady leak gets a warning, and a cache gets none") {
  expect(0, on("wrong/leaks", "check --cases 100"));
  CHECK_MESSAGE(contains(warnings(), "it leaks about "), warnings());
  CHECK(contains(warnings(), line_of("leaks")));
  expect(0, on("right/caches", "check --cases 300"));
  CHECK(warnings().empty());
}

TEST_CASE_FIXTURE(Guards, "a back end that is opened with RTLD_DEEPBIND may free and allocate") {
  expect(0, fmt::format("cc -shared -fPIC -DHELPER {} -o helper.so", shell_quote(kSource)));
  expect(0, on("right/deepbind", "check --cases 100"));
}

TEST_CASE_FIXTURE(Guards, "a kernel that has run out of address space is not judged") {
  expect(2, "ulimit -v 1000000 && " + on("odd/maps-all-memory", "replay fc.json --jobs 1"));
  CHECK_MESSAGE(contains(err, "the system ran out of memory"), err);
}

TEST_CASE_FIXTURE(Guards, "a pass on tiny cases alone gets a warning, unless the domain says so") {
  for (const auto& [name, limit] : {std::pair{"odd/select-typo", "input_channels <= 7;"},
                                    {"odd/refuses", "input_channels <= 16;"}}) {
    expect(0, on(name, "check --cases 200"));
    CHECK_MESSAGE(contains(warnings(), std::string("only tiny cases, with ") + limit), warnings());
  }
  expect(0, on("right/tiny-by-domain", "check --cases 200"));
  CHECK_FALSE(contains(warnings(), "tiny"));
}

TEST_CASE_FIXTURE(Guards, "a kernel that is slow to start is seldom restarted by its overruns") {
  expect(1, on("wrong/starts-slowly", "check --cases 200 --jobs 1"));
  CHECK(kernel().cases == 200);
  CHECK(kernel().findings.at(0).condition == "depth % 4 == 3");
  CHECK(kernel().findings.at(0).stack.at(0).starts_with("starts_slowly at "));
  CHECK(text("starts").size() <= 10);
}

#ifdef __x86_64__
TEST_CASE_FIXTURE(Guards, "x87 state, MMX state and the direction flag must be clear on return") {
  CHECK(find("wrong/no-emms").failure == "run() leaves MMX state on, with no emms");
  CHECK(find("wrong/x87-value").failure == "run() leaves a value on the x87 stack");
  CHECK(find("wrong/direction-flag").kind == Kind::clobber);
  expect(0, on("right/emms", "replay fc.json"));
}

TEST_CASE_FIXTURE(Guards, "a place in assembly is its label and an offset") {
  CHECK(find("wrong/in-assembly").stack.at(0).starts_with("bare_label+0x2 at "));
}
#endif

}  // namespace
}  // namespace quantcheck::testing
