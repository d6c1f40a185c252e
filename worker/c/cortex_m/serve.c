/* The request loop of a worker with no operating system. Where Linux would start a new process,
 * this worker restores the program's static data to what it was at the start. */
#include <quantcheck/board.h>
#include <stdio.h>
#include <string.h>

#include "../plugin.h"
#include "core.h"

enum { LEAST_MEMORY = 32 * QC_GUARD_BYTES + 49152 };

struct wire_stop whereabouts;

static qc_board board;
static Region stack;
static void* snapshot;
static const char* flaw; /* This says why the board cannot be used, or is NULL. */
static Message request;
static Message reply;
static Stack place;
static const char* last_words;

size_t system_read(int channel, void* bytes, size_t least, size_t most) {
  (void)channel, (void)most;
  qc_board_read(bytes, least);
  return least;
}

size_t system_write(int channel, const void* bytes, size_t size) {
  (void)channel;
  qc_board_write(bytes, size);
  return size;
}

const char* system_load_plugin(void) { return flaw != NULL ? flaw : plugin_adopt(qc_get_kernel); }

void system_begin_step(int64_t deadline_ms) {
  if (whereabouts.step >= WIRE_PREPARING) guards_close();
  exceptions_set_deadline(deadline_ms);
}

/* The frame needs no file name, since quantcheck knows the program's file. The lowest bit of the
 * address only marks Thumb code. */
void stack_note_function(Stack* noted, uintptr_t function) {
  noted->frames[0] = (struct wire_frame){.offset = function & ~(uintptr_t)1};
  noted->count = function != 0;
}

static void send_reply(bool starts_afresh) {
  exceptions_set_deadline(0);
  guards_open();
  message_send(&reply, 0);
  if (starts_afresh && snapshot != NULL) memcpy(board.statics, snapshot, board.statics_size);
}

static void serve(void) {
  for (;;) {
    if (!message_receive(&request, 0)) continue;
    message_take_word(&request); /* The core to wait on means nothing here. */
    const int32_t type = message_take_word(&request);
    whereabouts = (struct wire_stop){.step = WIRE_IDLE};
    answer(type, &request, &reply, &whereabouts, &place);
    send_reply(type == WIRE_RESTART);
  }
}

static void answer_as_stopped(void) {
  reply.size = 0;
  put_stop(&reply, &whereabouts, last_words, &place);
  send_reply(true);
  serve();
}

void abandon(enum wire_reason reason, int32_t code, const char* text, uintptr_t code_address) {
  exceptions_set_deadline(0);
  whereabouts.reason = reason;
  whereabouts.code = code;
  whereabouts.is_caught = 1;
  whereabouts.has_died = 1;
  last_words = text;
  stack_note_function(&place, code_address);
  exceptions_run_on(&stack, answer_as_stopped);
}

void worker_fail(const char* what) { abandon(WIRE_WORKER_ERROR, 0, what, 0); }

static Region take(Region* memory, size_t size) {
  const Region taken = {memory->start, round_up(size, QC_GUARD_BYTES), 0};
  memory->start += taken.capacity;
  memory->capacity -= taken.capacity;
  return taken;
}

/* ARMv8-M has a register for the stack's limit. ARMv7-M has only the guard, which a large frame can
 * jump, so that guard takes up to a sixteenth of the spare memory. A region of the MPU is a power
 * of two, and is aligned to its size. */
static Region take_stack(Region* memory, size_t spare) {
  size_t guard = QC_GUARD_BYTES;
  while (__ARM_ARCH < 8 && 2 * guard <= spare / 16) guard *= 2;
  take(memory, -(uintptr_t)memory->start % guard + guard);
  Region taken = take(memory, QC_STACK_BYTES);
  taken.reach = guard;
  return taken;
}

void qc_serve(const qc_board* given) {
  board = *given;
  const size_t skipped = -(uintptr_t)board.memory % QC_GUARD_BYTES;
  const Region all = {(unsigned char*)board.memory + skipped,
                      (board.memory_size - skipped) / QC_GUARD_BYTES * QC_GUARD_BYTES, 0};
  Region rest = all;
  const size_t needed = QC_STACK_BYTES + board.statics_size + LEAST_MEMORY;
  if (all.capacity < needed) {
    flaw = "qc_board.memory is too small: docs/cortex-m.md says what it needs";
    memory_start(all);
    serve();
  }
  stack = take_stack(&rest, all.capacity - needed);
  snapshot = take(&rest, board.statics_size).start;
  memory_start(rest);
  if (!guards_start(&all, &stack)) flaw = "the processor needs an MPU with 8 regions or more";
  exceptions_start(board.clock_hz);
  setvbuf(stdout, NULL, _IONBF, 0); /* A fault would lose what is buffered. */
  memcpy(snapshot, board.statics, board.statics_size);
  exceptions_run_on(&stack, serve);
}
