#include "stack.h"

#include <string.h>
#include <sys/stat.h>
#include <ucontext.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <execinfo.h>
#else
#define backtrace(frames, most) ((void)(frames), (void)(most), 0)
#endif

#include "segment.h"

/* The remaining frames of a Stack are for the places where a heap block was allocated and freed. */
enum { DEEPEST = 48, HANDLER_FRAMES = 8 };

static void add_frame(Stack* stack, enum wire_stack kind, uintptr_t code) {
  if (stack->count == MOST_FRAMES) return;
  struct wire_frame* frame = memset(&stack->frames[stack->count], 0, sizeof *frame);
  frame->stack = kind;
  const Segment segment = segment_at(code);
  if (segment.header != NULL) {
    frame->offset = code - segment.file_start;
    frame->is_workers = segment.file_start == segment_at((uintptr_t)add_frame).file_start;
    memcpy(frame->file, segment.file_name, strnlen(segment.file_name, sizeof frame->file - 1));
    if (frame->file[0] == '\0' &&
        readlink("/proc/self/exe", frame->file, sizeof frame->file - 1) < 0)
      frame->file[0] = '?';
    struct stat status;
    if (stat(frame->file, &status) == 0) frame->file_size = status.st_size;
  }
  ++stack->count;
}

static uintptr_t instruction_of(const ucontext_t* context) {
#if defined(__x86_64__)
  return (uintptr_t)context->uc_mcontext.gregs[REG_RIP];
#elif defined(__aarch64__)
  return context->uc_mcontext.pc;
#elif defined(__arm__)
  return context->uc_mcontext.arm_pc;
#elif defined(__riscv)
  return context->uc_mcontext.__gregs[0];
#else
  (void)context;
  return 0;
#endif
}

void stack_load_unwinder(void) {
  static bool is_loaded;
  void* frame = NULL;
  if (!is_loaded) (void)backtrace(&frame, 1);
  is_loaded = true;
}

int stack_unwind(void** addresses, int most) { return backtrace(addresses, most); }

void stack_add(Stack* stack, enum wire_stack kind, void* const* addresses, int count) {
  /* A return address may belong to the next source line, so the byte before it is used. */
  for (int i = 0; i < count; ++i) add_frame(stack, kind, (uintptr_t)addresses[i] - 1);
}

void stack_note(Stack* stack, const void* context) {
  const uintptr_t instruction = context == NULL ? 0 : instruction_of(context);
  stack->count = 0;
  /* The instruction is noted first, since the unwinder may crash on a damaged stack. */
  if (instruction != 0) add_frame(stack, WIRE_STOPPED_AT, instruction);
  void* frames[DEEPEST + HANDLER_FRAMES];
  const int count = backtrace(frames, DEEPEST + HANDLER_FRAMES);
  int i = 0;
  while (instruction != 0 && i < count && (uintptr_t)frames[i] != instruction) ++i;
  if (i < count) stack_add(stack, WIRE_STOPPED_AT, frames + i + 1, count - i - 1);
}

void stack_note_function(Stack* stack, uintptr_t function) {
  stack->count = 0;
  add_frame(stack, WIRE_STOPPED_AT, function);
  /* A function in no file is an interpreter's callback, whose address would tell the user
   * nothing. */
  if (stack->frames[0].file[0] == '\0') stack->count = 0;
}
