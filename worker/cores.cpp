#include "worker/cores.h"

#include <sched.h>

#include <vector>

namespace quantcheck {
namespace {

thread_local int own_core = -1;

std::vector<int> cores_now() {
  std::vector<int> all;
  cpu_set_t set;
  if (sched_getaffinity(0, sizeof set, &set) != 0) return all;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &set)) all.push_back(core);
  }
  return all;
}

// Those that the program was started with.
const std::vector<int>& usual_cores() {
  static const std::vector<int> cores = cores_now();
  return cores;
}

void keep_to(const std::vector<int>& cores) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const int core : cores) CPU_SET(core, &set);
  sched_setaffinity(0, sizeof set, &set);
}

}  // namespace

StayOnCore::StayOnCore(bool is_wanted) {
  if (!is_wanted || usual_cores().size() < 2) return;
  core_ = own_core >= 0 ? own_core : sched_getcpu();
  if (core_ >= CPU_SETSIZE) core_ = -1;
  has_pinned_ = own_core < 0 && core_ >= 0;
  if (!has_pinned_) return;
  keep_to({core_});
  own_core = core_;
}

StayOnCore::~StayOnCore() {
  if (!has_pinned_) return;
  keep_to(usual_cores());
  own_core = -1;
}

OwnCore::OwnCore(size_t lane, size_t lanes) {
  if (lanes < 2 || lanes != usual_cores().size()) return;
  own_core = usual_cores()[lane];
  keep_to({own_core});
}

OwnCore::~OwnCore() {
  if (own_core >= 0) keep_to(usual_cores());
  own_core = -1;
}

// A thread that a lane has started has that lane's one core, and no `own_core` to say so.
OnAnyCore::OnAnyCore() : before_(cores_now()) { keep_to(usual_cores()); }

OnAnyCore::~OnAnyCore() { keep_to(before_); }

}  // namespace quantcheck
