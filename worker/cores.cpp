#include "worker/cores.h"

#include <algorithm>
#include <thread>

namespace quantcheck {
namespace {

thread_local int own_core = -1;

cpu_set_t cores_now() {
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof cores, &cores);
  return cores;
}

// These are the cores that the program was started with.
const cpu_set_t kUsualCores = cores_now();

void allow(const cpu_set_t& cores) { sched_setaffinity(0, sizeof cores, &cores); }

void pin_to(int core) {
  cpu_set_t one{};
  CPU_SET(core, &one);
  allow(one);
  own_core = core;
}

void unpin() {
  allow(kUsualCores);
  own_core = -1;
}

}  // namespace

int usable_core_count() { return std::max(CPU_COUNT(&kUsualCores), 1); }

void look_for_idle_core() {
  if (own_core < 0) std::this_thread::sleep_for(std::chrono::microseconds(1));
}

StayOnCore::StayOnCore(bool is_wanted) {
  if (!is_wanted || usable_core_count() < 2) return;
  core_ = own_core >= 0 ? own_core : sched_getcpu();
  if (core_ >= CPU_SETSIZE) core_ = -1;
  has_pinned_ = own_core < 0 && core_ >= 0;
  if (has_pinned_) pin_to(core_);
}

StayOnCore::~StayOnCore() {
  if (has_pinned_) unpin();
}

OwnCore::OwnCore(size_t lane, size_t lanes) {
  if (lanes < 2 || lanes != static_cast<size_t>(usable_core_count())) return;
  int core = 0;
  while (!CPU_ISSET(core, &kUsualCores) || lane-- > 0) ++core;
  pin_to(core);
  has_pinned_ = true;
}

OwnCore::~OwnCore() {
  if (has_pinned_) unpin();
}

// A thread that a lane has started inherits the lane's one core while its own `own_core` is unset,
// so the mask has to be read from the system.
OnAnyCore::OnAnyCore() : before_(cores_now()) { allow(kUsualCores); }

OnAnyCore::~OnAnyCore() { allow(before_); }

}  // namespace quantcheck
