#include "properties/check/damage.h"

namespace quantcheck {
namespace {

bool is_same_damage(const Stop& damage, const RunOutput& again) {
  return again.stop && again.stop->reason == damage.reason && again.stop->buffer == damage.buffer &&
         again.stop->buffer_size == damage.buffer_size;
}

}  // namespace

RunOptions options_to_trap(const Stop& damage) {
  return {.unguarded = damage.unguarded,
          .wait = Wait::brief,
          .options = WIRE_TRAPS_DAMAGE | WIRE_NAMES_BLOCKS,
          .first_placement = damage.code < 0 ? WIRE_AT_START : WIRE_AT_END,
          .damage = damage};
}

bool is_trapped(const Stop& damage, const RunOutput& again) {
  return is_same_damage(damage, again) && !again.stop->stacks.stopped.empty();
}

Stacks find_stacks(Worker& worker, const Case& test, const Stop& stop,
                   std::optional<std::chrono::steady_clock::time_point> deadline) {
  const bool is_in_heap = stop.buffer == WIRE_HEAP_BLOCK;
  Stacks stacks = stop.stacks;
  if (wire_is_bad_access(stop.reason) == 0 || (!is_in_heap && !stacks.stopped.empty()))
    return stacks;
  // A block's stack is recorded only in the run that allocates it, and the kernel may keep blocks.
  if (is_in_heap) worker.refresh();
  const int32_t steps = stacks.stopped.empty() ? WIRE_STEPS_TO_DAMAGE : 0;
  RunOutput again = worker.run(test, {.placements = stop.placement + 1,
                                      .unguarded = stop.unguarded,
                                      .wait = Wait::brief,
                                      .deadline = deadline,
                                      .options = WIRE_NAMES_BLOCKS | steps,
                                      .damage = stop});
  if (is_same_damage(stop, again)) stacks = again.stop.value().stacks;
  if (!stacks.stopped.empty()) return stacks;
  // Single steps need x86-64, and they do not watch a freed block.
  RunOptions trap = options_to_trap(stop);
  trap.deadline = deadline;
  again = worker.run(test, trap);
  return is_trapped(stop, again) ? again.stop.value().stacks : stacks;
}

}  // namespace quantcheck
