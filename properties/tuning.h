// Every number that steers the harness, the search and triage. None changes what counts as wrong.
//
// Costs are in seconds. With --time they are read off the clock. Otherwise they come from the model
// below, so that a number of cases finds the same on every machine. To judge a change here, run the
// detection and rediscovery benchmarks.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

#include "generators/explore/shares.h"

namespace quantcheck::tuning {

// ---- The model of a check's cost. It is about what a scalar kernel takes on a 3 GHz core.

inline constexpr double kSecondsPerCheck = 5e-4;
inline constexpr double kSecondsPerCall = 5e-5;
inline constexpr double kSecondsPerMultiplyAdd = 1e-9;
inline constexpr double kSecondsPerValue = 2e-8;
inline constexpr double kSecondsPerThreadWakeup = 1e-5;  // See most_thread_wakeups().
inline constexpr double kSecondsPerProcess = 3e-3;       // A framework takes several times as long.
inline constexpr double kSecondsPerSlowStart = 1;  // Such a kernel compiles itself as it starts.
inline constexpr double kSecondsPerHang = 0.1;     // This is one brief wait.

// ---- The check and the harness.

// These bound the memory of a process's history.
inline constexpr size_t kHistorySteps = 4096;
inline constexpr int64_t kHistoryValues = 1 << 21;
// A brief check makes at most this many threads overlap. That shows most races, and the worker has
// to wait for each thread.
inline constexpr int64_t kFewThreads = 4;
// If closed buffers end this many runs in a row, the kernel's threads are no longer overlapped.
inline constexpr int kMostAbortedOverlaps = 4;
// A flaky case passes a replay only after enough tries to expect this many failures.
inline constexpr double kFailuresToExpect = 20;
// A failure that never repeated has no rate, and nor has one with a history. They get these tries.
inline constexpr int64_t kTriesIfUnseen = 300;
inline constexpr int64_t kTriesAfterHistory = 60;
// With fewer channels than this, most kernels run only the tails of their loops.
inline constexpr int64_t kMostTinyChannels = 32;
// A kernel may word each refusal differently, so the report keeps only the first reasons.
inline constexpr size_t kMostRefusalsShown = 16;
// The report mentions a call that has taken longer than this, since it may be a bug.
inline constexpr std::chrono::seconds kNotablySlow{5};

// ---- Thorough checks and leaks.

// Such bugs show on most cases of a path. So a search looks for them in its first cases on each
// path, and then only in a share of the small cases that get a full check.
inline constexpr int64_t kThoroughCasesPerPath = 4;
inline constexpr double kThoroughShare = 0.1;
inline constexpr double kMostWorkOfThoroughCase = 2e5;
// The companions double a case's memory, so a larger case gets none.
inline constexpr double kMostWorkToInterleave = 2e7;
inline constexpr int kTriesForCompanion = 4;
// Shared state or a zeroed heap gets the blame only if the failure repeats this often.
inline constexpr int kRepeatsToBlame = 2;
// A flaky bug passes one run and fails the next at most once in four rounds, so it is blamed on
// the heap's fill at most once in 65,000 times.
inline constexpr int kRoundsToBlameFill = 8;
// A suspect leaks if the heap grows in this many repeats, which few caches would survive.
inline constexpr int kRepeatsToProveLeak = 48;
inline constexpr size_t kMostLeakSuspects = 8;

// ---- The evidence for a fix.

// The reproducer also runs after every second new case, so a bug that shows in one run of four is
// missed once in a thousand times.
inline constexpr int kProcessesToProveFix = 4;
inline constexpr int kCasesToProveFix = 48;

// ---- The search.

// Until some have run, a large case is expected to cost this many ordinary ones.
inline constexpr double kCostOfLargeCase = 4;
inline constexpr double kCostOfGrownCase = 100;
// A search with --time starts no large case that would take longer, and no case is charged more.
inline constexpr double kMostSecondsOfCase = 2;
// Most bugs show in a case's first run, so only this share of the cases get a full check. With
// --cases the share is larger for a small case, and a case that is this cheap always gets one.
inline constexpr double kShareInFull = 0.25;
inline constexpr double kSecondsOfCheapRun = 2e-5;
// Most bugs show in small cases. So a search starts with this part of the usual sizes and of the
// shares of the large cases, and has grown to all of them after this many draws.
inline constexpr double kFirstGrowth = 0.2;
inline constexpr double kDrawsToGrow = 5000;
// One bug can hide another, so this share of the draws avoids the findings so far. The others do
// not, because a finding's condition may be too wide.
inline constexpr double kAvoidingShare = 0.7;
// A round holds all its cases in memory, and the search learns only between rounds.
inline constexpr int64_t kLargestRound = 512;
inline constexpr int64_t kLargestRoundOfSuite = 16;
// Most paths are found within this many draws, so until then select() is asked more questions.
inline constexpr int64_t kEarlyAttempts = 400;
// The lanes wait while the questions before a later round are asked.
inline constexpr int64_t kMostLateQuestions = 32;
// A search gives up after this many fresh draws in a row that do not run.
inline constexpr int64_t kPatience = 1500;
// Each hang or slow start costs seconds, so a search that has a finding stops after this many.
inline constexpr int64_t kMostHangs = 24;
inline constexpr int64_t kMostSlowStarts = 8;
// A framework's worker takes hundreds of megabytes, so only this many kernels are under way.
inline constexpr int64_t kMostKernelsAtOnce = 24;
// If a suite's cases have more work than this on average, the kernels share their references.
inline constexpr double kWorkWorthSharing = 5e5;
// After --time is up, a failure still gets this long to be tried in the form in which it is saved.
inline constexpr std::chrono::seconds kGrace{2};
// After --time is up, a kernel that has run no case still gets this long to start one.
inline constexpr std::chrono::seconds kTimeForFirstCases{20};

// ---- Campaigns.

// A campaign is one search after another. Each kernel's turn starts short, so that all get one
// early, and doubles up to a limit, which bounds the memory.
inline constexpr std::chrono::minutes kFirstTurn{1};
inline constexpr std::chrono::minutes kLongestTurn{10};
// A resumed campaign runs all its stored inputs again, so each kernel stores only this much.
inline constexpr double kMostStoredInputs = 4096;
inline constexpr double kMostStoredBytes = 32 << 20;
// Mutations start from this many of libFuzzer's latest choices.
inline constexpr int64_t kBasesOfMutations = 128;
// libFuzzer's target ignores a larger input, which could reach libFuzzer's own timeout.
inline constexpr double kMostSecondsOfInput = 10;

// ---- Triage.

// Deflaking, shrinking, finding the cause and learning the condition each get one stage.
inline constexpr double kSecondsOfStage = 6;
// With --time, a stage gets at most a fiftieth of a kernel's time, but at least half a second.
inline constexpr double kStagesInTime = 50;
inline constexpr double kLeastSecondsOfStage = 0.5;
// Failures that turn out to be duplicates may cost these seconds, plus this share of the search.
inline constexpr double kFruitlessSeconds = 2;
inline constexpr double kFruitlessShare = 0.25;
// With --time, all of triage counts, and may take as long as the search. Otherwise a library with
// many bugs would get hardly any cases.
inline constexpr double kTimedTriageShare = 1;
// These bound a kernel's memory and files. A failure past them is only counted, and by then the
// kernel has a finding or a record.
inline constexpr size_t kQueuesPerSignature = 8;  // Paths are spread over them by their hashes.
inline constexpr size_t kMostInQueue = 4;
inline constexpr size_t kMostWaiting = 32;
inline constexpr size_t kMostFindings = 64;
inline constexpr size_t kMostFindingsPerSignature = 32;
inline constexpr size_t kMostUnrepeatedPerSignature = 4;  // They are not shrunk, and may be large.
// A whole history can take tens of megabytes, so a record holds only its end.
inline constexpr size_t kRecordedSteps = 64;
inline constexpr int64_t kRecordedValues = 1 << 17;
// Deflaking tries a failure this often by itself before it tries the failure's history.
inline constexpr int64_t kTriesIfFlaky = 32;
// A failure must behave alike this many times in a row before that counts as a rule.
inline constexpr int kAlikeRuns = 3;
// This many failures give a flaky case's rate to within about a third.
inline constexpr int kFailuresForRate = 12;
// A reproducer is saved as one that always fails only after this many failures in a row.
inline constexpr int kMostTriesToBeSure = 24;
// An experiment on a flaky case has enough tries to expect five failures, so a pass is wrong once
// in 150.
inline constexpr double kFailuresPerExperiment = 5;
// A few runs of a case with more work than this can use up a stage, so shrinking cuts its sizes
// before it tries anything else.
inline constexpr double kMostWorkToShrinkWhole = 1e7;
// Diagnosis runs hundreds of variations, so `replay` spares a case with more work than this.
inline constexpr double kMostWorkToExamine = 1e6;
// A condition is tested on this many new cases inside it, and as many outside.
inline constexpr int kSamplesPerSide = 20;
inline constexpr int kFewestToTest = 4;  // Fewer cases inside a condition say nothing about it.
inline constexpr int kMostRoundsOfCondition = 6;
// In a condition's score, a pass costs as much as three failures earn. So the condition grows only
// into places where three cases in four fail.
inline constexpr double kCostOfPass = 3;
// A term costs more than one pass, since a single pass is too often the luck of its data.
inline constexpr double kPriceOfTerm = 4;
inline constexpr size_t kMostTerms = 7;  // A longer condition would not be read.
// Advice to declare another contract rests on up to this many runs with new data. A rounding model
// must also explain at least this many failures.
inline constexpr int kRunsForAdvice = 200;
inline constexpr int kFailuresForAdvice = 6;

// ---- Finding the cause.

// A wrong model can predict a few failures by luck, so models are tested on this many, both with
// the shrunk case's parameters and with new ones.
inline constexpr size_t kFailuresToTestCause = 16;
// Fewer failures than this could all be luck, so they name no cause. If there is only one run, it
// needs this many wrong outputs.
inline constexpr size_t kFewestFailuresForCause = 6;
// A bug that needs rare data, such as a tie, fails on few fills, so it gets up to this many.
inline constexpr int kMostFillsForCause = 400;
// A cause must still hold when an extent grows by each of these. The first is a whole number of
// most tiles, and the second also makes the tail longer.
inline constexpr int64_t kGrowthsToTestCause[] = {64, 65};
// A few wrong products show the pattern, and each further one costs a bisection.
inline constexpr size_t kMostLinesOfSums = 3;

// ---- The survey of what a failure depends on.

// A wrong sum can hide behind a clamp or a zero, so a shape passes only after this many fills.
inline constexpr int kFillsToShowMismatch = 4;
// Every hang costs a wait, so the condition of a hang is tested on only this many cases a side.
inline constexpr int kSamplesOfHang = 6;
// A scope that is fitted to fewer samples may be too wide, and would then hide other bugs.
inline constexpr size_t kFewestSamplesForScope = 40;
// An extent is stepped through one by one, to show each remainder of a vector up to this wide.
inline constexpr int64_t kLargestModulus = 16;
// Libraries also use these wider tiles. Stepping through them would take too many runs, so only a
// few extents are tried for each.
inline constexpr int64_t kTileSizes[] = {24, 28, 32, 48, 64, 96, 128, 256};

// ---- Drawing cases inside and outside a condition.

// Fresh draws are the fairest test of a condition, so a walk starts only after this many miss.
// Each time that they all miss, the next case gets half as many.
inline constexpr int kFreshDraws = 80;
inline constexpr int kFewestFreshDraws = 20;
// A walk carries on from one case to the next, so it need not arrive within these steps.
inline constexpr int kWalkSteps = 80;
// After this many steps inside the condition, hardly a dimension is left of the last case.
inline constexpr int kMovesInside = 16;
// Most draws keep the example's types and options, so these further steps vary those.
inline constexpr int kOptionSteps = 6;
// Most cases lie outside a condition. If this many draws do not, it covers about the whole domain.
inline constexpr int kDrawsOutside = 40;
// A term about the data holds for only some fills, so a shape gets up to this many.
inline constexpr int kFillsToMeetCondition = 12;
// This exceeds a condition's number of terms, so a walk prefers any case that the kernel takes.
inline constexpr int kDistanceOfDeclined = 100;
// A sample may cost this much more than its example allows, since a shrunk example is so tiny that
// hardly any fresh case would be affordable.
inline constexpr double kSecondsOfOrdinaryCase = 2e-4;

// ---- Probing.

// Few cases show a kernel's greatest error, so the first inexact ones of each operator are run
// again with other data and parameters.
inline constexpr size_t kInexactRunsToFollow = 400;
inline constexpr int kFollowingRuns = 40;
inline constexpr size_t kMostOutputsToFollow = 1 << 12;

// ---- Whole models.

// A model that takes longer than this to load, or to run once, counts as hung. A large model under
// an emulator takes a few minutes.
inline constexpr std::chrono::minutes kTimeForWholeModel{10};
// Each input costs two runs and a walk of the oracle, and few models have more first layers.
inline constexpr size_t kMostLayersToDrawFor = 4;
// An input is drawn as doubles, so this is half a gigabyte.
inline constexpr int64_t kMostValuesOfDrawnInput = int64_t{1} << 26;

}  // namespace quantcheck::tuning
