// This table says how a search divides its cost among the sources of cases. The scheduler gives
// each source its share of the time. `generate` and the C++ API have no scheduler, and draw from
// the first five sources in these proportions.
#pragma once

namespace quantcheck::tuning {

// Corners find most of the real libraries' bugs, and fresh cases find the common bugs soonest.
inline constexpr int kFreshShare = 22;
inline constexpr int kCornerShare = 50;
inline constexpr int kRareShare = 50;
inline constexpr int kWalkShare = 8;
inline constexpr int kBorderShare = 4;

// Bugs come in clusters, so each known bug adds a share for the cases near it, up to a cap.
inline constexpr double kShareNearEachBug = 5;
inline constexpr double kShareNearBugs = 22;

// These are for cases that outgrow a cache, that pass a narrow limit, and that have many calls.
inline constexpr double kGrownShare = 26;
inline constexpr double kPastLimitShare = 9;
inline constexpr double kSequenceShare = 3;

// `fuzz` adds mutations, and its stored inputs until each of them has run once.
inline constexpr double kMutationShare = 200;
inline constexpr double kStoredShare = 150;
// On an instrumented kernel, this part of the mutations start from the frontier.
inline constexpr double kFrontierShare = 0.5;

}  // namespace quantcheck::tuning
