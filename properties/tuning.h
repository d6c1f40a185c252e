// Every number that steers the harness, the search and triage. None changes a verdict.
//
// Costs are seconds: of the clock with --time, and otherwise of the model below, so that a number
// of cases finds the same on every machine. The evidence is benchmarks/detection and rediscovery.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

namespace quantcheck::tuning {

// The model of a check's cost: about what a scalar kernel takes on a 3 GHz core.
inline constexpr double kSecondsPerCheck = 5e-4;
inline constexpr double kSecondsPerCall = 5e-5;
inline constexpr double kSecondsPerMultiplyAdd = 1e-9;
inline constexpr double kSecondsPerValue = 2e-8;
inline constexpr double kSecondsPerThreadWakeup = 1e-5;  // Of a thread: see most_thread_wakeups().
inline constexpr double kSecondsPerProcess = 3e-3;       // A framework's takes several times that.
inline constexpr double kSecondsPerHang = 0.1;           // A brief wait.

// The harness.
inline constexpr size_t kHistorySteps = 4096;       // That a process's history keeps,
inline constexpr int64_t kHistoryValues = 1 << 21;  // and the values in them.
inline constexpr int64_t kFewThreads = 4;        // Enough for most races, and each is waited for.
inline constexpr int kMostAbortedOverlaps = 4;   // In a row, before overlaps are given up.
inline constexpr double kFailuresToExpect = 20;  // Of a replay by chance, before it passes.
inline constexpr int64_t kTriesIfUnseen = 300;   // Of a failure that never repeated.
inline constexpr int64_t kTriesAfterHistory = 60;
inline constexpr std::chrono::seconds kGrace{2};  // After --time, to try what is to be saved,
inline constexpr std::chrono::seconds kTimeForFirstCases{
    20};  // and for kernels that have run none.

inline constexpr double kSecondsPerSlowStart = 1;  // Of a kernel that compiles itself as it starts.
inline constexpr int64_t kMostTinyChannels = 32;   // Below this, most kernels run only their tails.

// Other operators and leaks. Such bugs show on most cases of a path, so a search looks for them in
// its first cases on each path, and then in a share of the small ones.
inline constexpr int64_t kThoroughCasesPerPath = 4;
inline constexpr double kThoroughShare = 0.08;
inline constexpr double kMostWorkOfThoroughCase = 2e5;
inline constexpr double kMostWorkToInterleave = 2e7;  // It takes twice the memory of the case.
inline constexpr int kTriesForCompanion = 4;
inline constexpr int kRepeatsToBlame = 2;  // Of a failure that is put down to sharing or to zeros.
// A flaky bug passes one run and fails the next at most once in four rounds.
inline constexpr int kRoundsToBlameFill = 8;
inline constexpr size_t kMostLeakSuspects = 8;
inline constexpr int kRepeatsToProveLeak = 48;

// The evidence for a fix. The reproducer also runs after every second new case, so a bug that shows
// in one run of four is missed once in a thousand times.
inline constexpr int kProcessesToProveFix = 4;
inline constexpr int kCasesToProveFix = 48;

// The sources' shares of a kernel's cost. Corners find most of the real libraries' faults, and
// fresh cases find the common ones soonest.
inline constexpr double kFreshShare = 26;
inline constexpr double kCornerShare = 50;
inline constexpr double kWalkShare = 13;
inline constexpr double kBorderShare = 5;
inline constexpr double kShareNearEachFault = 5;  // Faults come in clusters.
inline constexpr double kShareNearFaults = 22;
inline constexpr double kGrownShare = 15;
inline constexpr double kPastLimitShare = 5;
inline constexpr double kSequenceShare = 3;
inline constexpr double kMutationShare = 200;  // With `fuzz`,
inline constexpr double kStoredShare = 150;    // and until its stored inputs have run.

// The search.
inline constexpr double kCostOfLargeCase = 4;  // In ordinary ones, until some have run.
inline constexpr double kCostOfGrownCase = 100;
inline constexpr double kMostSecondsOfCase = 2;  // That a search with --time will start.
inline constexpr double kShareInFull = 0.25;     // With --time. Most faults show in the first run.
inline constexpr double kAvoidingShare = 0.7;  // One fault can hide another, but a condition errs.
inline constexpr int64_t kLargestRound = 128;
inline constexpr int64_t kEarlyAttempts = 400;  // Most paths are found in these, so more is asked.
inline constexpr int64_t kPatience = 1500;      // Fresh draws in a row that do not run.
inline constexpr int64_t kMostHangs = 24;
inline constexpr int64_t kMostSlowStarts = 8;
inline constexpr int64_t kMostKernelsAtOnce =
    24;  // A framework's worker has hundreds of megabytes.

// Triage. Reproducing, shrinking, finding the cause and surveying are a stage each.
inline constexpr double kSecondsOfStage = 6;
inline constexpr double kStagesInTime = 50;  // With --time, a stage gets no more than this part,
inline constexpr double kLeastSecondsOfStage = 1;
inline constexpr double kFruitlessShare =
    0.25;  // Of the search's cost, for looks that find nothing new,
inline constexpr double kFruitlessSeconds = 2;  // besides this.
// These bound a kernel's memory and files. A failure past them is counted, and by then the kernel
// has a finding or a record of its own.
inline constexpr size_t kQueuesPerSignature = 8;  // Paths share them by their hashes.
inline constexpr size_t kMostInQueue = 4;
inline constexpr size_t kMostWaiting = 32;
inline constexpr size_t kMostFindings = 64;
inline constexpr size_t kMostFindingsPerSignature = 32;
inline constexpr size_t kMostUnrepeatedPerSignature = 4;  // They are not shrunk, and may be large.
inline constexpr size_t kRecordedSteps = 64;              // Of the history in a record,
inline constexpr int64_t kRecordedValues = 1 << 17;       // and the values in them.
inline constexpr int64_t kTriesIfFlaky = 32;              // Before a failure's history is tried.
inline constexpr int kSamplesPerSide = 20;  // Fresh cases inside a condition, and outside.
inline constexpr int kMostRoundsOfCondition = 6;

}  // namespace quantcheck::tuning
