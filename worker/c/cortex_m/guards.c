/* Guards are regions of the MPU here. An MPU has only 8 or 16 regions, so the buffers that matter
 * most get theirs first. */
#include "../buffers.h"
#include "../problem.h"
#include "core.h"

#define MPU_TYPE SYSTEM_REGISTER(0xE000ED90)
#define MPU_CTRL SYSTEM_REGISTER(0xE000ED94)
#define MPU_RNR SYSTEM_REGISTER(0xE000ED98)
#define MPU_RBAR SYSTEM_REGISTER(0xE000ED9C)
#define MPU_RASR_OR_RLAR SYSTEM_REGISTER(0xE000EDA0)
#define MPU_MAIR0 SYSTEM_REGISTER(0xE000EDC0)

enum { FEWEST_REGIONS = 8, MOST_REGIONS = 16 };

static uint32_t regions;
static uint32_t fixed; /* This many regions, from the first, never change. */
static struct {
  uintptr_t start;
  size_t size;
} guards[MOST_REGIONS];
static uint32_t used;

/* ARMv8-M has no region that forbids all access, but an address in two regions faults. */
static void set_region(uint32_t number, uintptr_t start, size_t size) {
  MPU_RNR = number;
  MPU_RASR_OR_RLAR = 0;
  if (size == 0) return;
  MPU_RBAR = start;
#if __ARM_ARCH >= 8
  MPU_RASR_OR_RLAR = (start + size - 32) | 1;
#else
  MPU_RASR_OR_RLAR = 1 << 28 | (uint32_t)(__builtin_ctz(size) - 1) << 1 | 1;
#endif
}

static void take_effect(void) { __asm__ volatile("dsb\n isb" : : : "memory"); }

bool guards_start(const Region* memory, const Region* stack) {
  regions = at_most(MPU_TYPE >> 8 & 0xFF, MOST_REGIONS);
  if (regions < FEWEST_REGIONS) regions = 0;
  if (regions == 0) return false;
  MPU_CTRL = 0;
  for (uint32_t number = 0; number < regions; ++number) set_region(number, 0, 0);
  set_region(fixed++, 0, QC_NULL_GUARD_BYTES);
#if __ARM_ARCH >= 8
  set_region(fixed++, 0, QC_NULL_GUARD_BYTES);
  set_region(fixed++, (uintptr_t)memory->start, memory->capacity);
  MPU_MAIR0 = 0xFF; /* This marks ordinary, cached memory. */
  __asm__ volatile("msr psplim, %0" : : "r"(stack->start));
#else
  (void)memory;
  set_region(fixed++, (uintptr_t)stack->start - stack->reach, stack->reach);
#endif
  MPU_CTRL = 5; /* This turns the MPU on, over the default memory map. */
  take_effect();
  return true;
}

/* Changing a region is slow under qemu, so a region that is already right is left alone. */
static void set_guard(uint32_t number, uintptr_t start, size_t size) {
  if (guards[number].start == start && guards[number].size == size) return;
  guards[number].start = start;
  guards[number].size = size;
  set_region(number, start, size);
}

/* Guards the side of the region that the placement has put the data against. */
static void guard(const Region* region) {
  if (region == NULL || used == regions) return;
  const uintptr_t start = (uintptr_t)region->start;
  const bool is_before = whereabouts.placement == WIRE_AT_START;
  set_guard(used++, is_before ? start - region->reach : start + region->capacity, region->reach);
}

static void guard_data(const qc_tensor* tensor) {
  if (tensor != NULL) guard(buffers_region_of(tensor->data));
}

static void guard_parameters(const qc_tensor* tensor) {
  if (tensor == NULL || tensor->qparam_count == 0) return;
  guard(buffers_region_of(tensor->scale));
  guard(buffers_region_of(tensor->zero_point));
}

static void open_the_rest(void) {
  while (used < regions) set_guard(used++, 0, 0);
  take_effect();
}

void guards_close(void) {
  const qc_problem* call = problem_call(whereabouts.call);
  used = fixed;
  guard_data(call->output);
  for (int32_t i = 0; i < call->input_count; ++i) guard_data(call->inputs[i]);
  guard_data(call->weights);
  guard_data(call->bias);
  for (size_t i = 0; heap_region(i) != NULL; ++i) guard(heap_region(i));
  guard_parameters(call->weights);
  for (int32_t i = 0; i < call->input_count; ++i) guard_parameters(call->inputs[i]);
  guard_parameters(call->output);
  open_the_rest();
}

void guards_open(void) {
  used = fixed;
  open_the_rest();
}
