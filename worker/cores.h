// A caller and its worker take turns, and handing each turn to a sleeping core takes longer than
// most kernels run. So both wait on one core.
#pragma once

#include <sched.h>

#include <cstddef>

namespace quantcheck {

int usable_core_count();

// Lets the system move this thread to an idle core, which it does only as a thread wakes up. Two
// processes that both stay on their cores could otherwise share one for good.
void look_for_idle_core();

// Keeps this thread on its current core while the object lives.
class StayOnCore {
 public:
  explicit StayOnCore(bool is_wanted);
  StayOnCore(const StayOnCore&) = delete;
  StayOnCore& operator=(const StayOnCore&) = delete;
  ~StayOnCore();

  int core() const { return core_; }  // This is -1 if the thread is free to move.

 private:
  int core_ = -1;
  bool has_pinned_ = false;
};

// If there are exactly as many lanes (search threads) as cores, this gives each lane a core of its
// own. Lanes that were free to move would keep meeting on one core.
class OwnCore {
 public:
  OwnCore(size_t lane, size_t lanes);
  OwnCore(const OwnCore&) = delete;
  OwnCore& operator=(const OwnCore&) = delete;
  ~OwnCore();

 private:
  bool has_pinned_ = false;
};

// Unpins this thread while it starts a process, which would otherwise inherit its one core.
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
