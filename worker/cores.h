// A caller and its worker take turns, and waking another core for each turn takes longer than most
// kernels do. So both wait on one core.
#pragma once

#include <sched.h>

#include <cstddef>

namespace quantcheck {

int usable_core_count();

// Keeps this thread on the core where it is.
class StayOnCore {
 public:
  explicit StayOnCore(bool is_wanted);
  StayOnCore(const StayOnCore&) = delete;
  StayOnCore& operator=(const StayOnCore&) = delete;
  ~StayOnCore();

  int core() const { return core_; }  // -1 if it is free to move.

 private:
  int core_ = -1;
  bool has_pinned_ = false;
};

// Where there is a lane for every core, gives this thread a core of its own. Lanes that were free
// to move would keep meeting on one.
class OwnCore {
 public:
  OwnCore(size_t lane, size_t lanes);
  OwnCore(const OwnCore&) = delete;
  OwnCore& operator=(const OwnCore&) = delete;
  ~OwnCore();
};

// For starting a process, which would inherit this thread's one core.
class OnAnyCore {
 public:
  OnAnyCore();
  OnAnyCore(const OnAnyCore&) = delete;
  OnAnyCore& operator=(const OnAnyCore&) = delete;
  ~OnAnyCore();

 private:
  cpu_set_t before_;
};

}  // namespace quantcheck
