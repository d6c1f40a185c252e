#include "serve.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "buffers.h"
#include "message.h"
#include "plugin.h"

enum { MAX_CALLS = 1025, MAX_TENSORS = 2 * MAX_CALLS + 2, SIGNAL_STACK_SIZE = 1 << 17 };

/* A tensor as it came, pointing into the request. */
typedef struct {
  qc_tensor tensor;
  const void* bytes;
  size_t size;
  const float* scale;
  const int32_t* zero_point;
} Source;

static Progress* progress;
static Message request;
static Message reply;
static int32_t timeout_ms;

static Source sources[MAX_TENSORS];
static const qc_tensor* tensors[MAX_TENSORS];
static size_t tensor_count;
static qc_problem calls[MAX_CALLS];
static int32_t call_count;

int64_t now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

_Noreturn void worker_fail(const char* what) {
  fprintf(stderr, "quantcheck-worker: %s\n", what);
  if (progress != NULL) progress->stop.reason = WIRE_WORKER_ERROR;
  _exit(1);
}

static void on_fault(int signal_number, siginfo_t* info, void* context) {
  if (info->si_code > 0 && buffers_find_owner(info->si_addr, &progress->stop)) {
#ifdef __x86_64__
    const greg_t error = ((const ucontext_t*)context)->uc_mcontext.gregs[REG_ERR];
    progress->stop.access = (error & 2) != 0 ? WIRE_WRITE : WIRE_READ;
#else
    (void)context;
    progress->stop.access = WIRE_UNKNOWN_ACCESS;
#endif
  }
  raise(signal_number);
}

static void catch_faults(void) {
  static char stack[SIGNAL_STACK_SIZE];
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
  const struct sigaction action = {.sa_sigaction = on_fault,
                                   .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND};
  sigaction(SIGSEGV, &action, NULL);
  sigaction(SIGBUS, &action, NULL);
}

static void begin_step(enum wire_step step, int32_t call) {
  progress->stop.step = step;
  progress->stop.call = call;
  progress->deadline_ms = now_ms() + timeout_ms;
}

static bool stop(enum wire_reason reason, int32_t code, const char* text) {
  struct wire_stop stopped = progress->stop;
  stopped.reason = reason;
  stopped.code = code;
  message_put_stop(&reply, &stopped, text);
  return false;
}

static const qc_tensor* take_tensor(void) {
  if (tensor_count == MAX_TENSORS) worker_fail("too many tensors");
  Source* source = &sources[tensor_count];
  qc_tensor* tensor = &source->tensor;
  *source = (Source){0};
  tensor->dtype = message_take_word(&request);
  tensor->rank = message_take_word(&request);
  for (int i = 0; i < tensor->rank; ++i) tensor->shape[i] = message_take_word(&request);
  for (int i = 0; i < tensor->rank; ++i) tensor->strides[i] = message_take_word(&request);
  tensor->qparam_count = message_take_word(&request);
  if (tensor->qparam_count > 0) {
    tensor->scale = source->scale = message_take(&request, sizeof(float) * tensor->qparam_count);
    tensor->zero_point = source->zero_point =
        message_take(&request, sizeof(int32_t) * tensor->qparam_count);
  }
  source->size = (size_t)message_take_word(&request);
  source->bytes = message_take(&request, (size_t)message_take_word(&request));
  return tensors[tensor_count++] = tensor;
}

static void take_problem(void) {
  qc_problem shared = {.struct_size = sizeof shared};
  tensor_count = 0;
  shared.op = message_take_word(&request);
  shared.layout = message_take_word(&request);
  shared.groups = message_take_word(&request);
  shared.axis = message_take_word(&request);
  shared.threads = message_take_word(&request);
  int32_t* attributes[] = {shared.strides, shared.dilations, shared.pads_begin, shared.pads_end,
                           shared.output_padding};
  for (size_t i = 0; i < sizeof attributes / sizeof *attributes; ++i) {
    memcpy(attributes[i], message_take(&request, sizeof shared.strides), sizeof shared.strides);
  }
  if (message_take_word(&request)) shared.weights = take_tensor();
  if (message_take_word(&request)) shared.bias = take_tensor();
  call_count = message_take_word(&request);
  if (call_count < 1 || call_count > MAX_CALLS) worker_fail("a bad number of calls");
  for (qc_problem* call = calls; call < calls + call_count; ++call) {
    *call = shared;
    call->output_min = message_take_word(&request);
    call->output_max = message_take_word(&request);
    call->input_count = message_take_word(&request);
    call->inputs = &tensors[tensor_count];
    for (int32_t i = 0; i < call->input_count; ++i) take_tensor();
    call->output = take_tensor();
  }
}

/* Every tensor of a problem is the first member of a Source. */
static Source* source_of(const qc_tensor* tensor) { return (Source*)tensor; }

static void place_tensor(const qc_tensor* tensor, enum wire_buffer role, size_t alignment,
                         size_t slack) {
  if (tensor == NULL) return;
  Source* source = source_of(tensor);
  const size_t element = tensor->dtype == QC_U8 || tensor->dtype == QC_S8 ? 1 : 4;
  source->tensor.data =
      buffers_place(role, role == WIRE_RESULT ? NULL : source->bytes, source->size,
                    alignment > element ? alignment : element, slack);
  if (tensor->qparam_count == 0) return;
  const size_t size = sizeof(float) * tensor->qparam_count;
  source->tensor.scale = buffers_place(WIRE_SCALES, source->scale, size, sizeof(float), 0);
  source->tensor.zero_point =
      buffers_place(WIRE_ZERO_POINTS, source->zero_point, size, sizeof(int32_t), 0);
}

static void place_tensors(enum wire_placement placement, size_t alignment, size_t overread) {
  progress->stop.placement = placement;
  buffers_reset(placement);
  place_tensor(calls[0].weights, WIRE_WEIGHTS, alignment, 0);
  place_tensor(calls[0].bias, WIRE_BIAS, alignment, 0);
  for (const qc_problem* call = calls; call < calls + call_count; ++call) {
    for (int32_t i = 0; i < call->input_count; ++i)
      place_tensor(call->inputs[i], WIRE_INPUT, alignment, overread);
    place_tensor(call->output, WIRE_RESULT, alignment, 0);
  }
}

static bool buffers_intact(void) {
  struct wire_stop damage = progress->stop;
  if (!buffers_find_damage(&damage)) return true;
  message_put_stop(&reply, &damage, NULL);
  return false;
}

/* Puts the stop in the reply and returns false unless the step went well. */
static bool went_well(size_t index, int32_t status) {
  if (!buffers_intact()) return false;
  if (status == QC_OK) return true;
  const qc_kernel kernel = plugin_fields(index);
  return stop(status == QC_UNSUPPORTED ? WIRE_REFUSED : WIRE_KERNEL_ERROR, status,
              kernel.last_error == NULL ? NULL : kernel.last_error(plugin_kernel(index)));
}

static bool run_calls(size_t index) {
  const qc_kernel kernel = plugin_fields(index);
  const qc_kernel* self = plugin_kernel(index);
  void* state = NULL;
  bool ok = true;
  if (kernel.prepare != NULL) {
    begin_step(WIRE_PREPARING, 0);
    const int32_t status = kernel.prepare(self, &calls[0], &state);
    ok = went_well(index, status);
    if (status != QC_OK) return false;
  }
  for (int32_t i = 0; ok && i < call_count; ++i) {
    begin_step(WIRE_RUNNING, i);
    ok = went_well(index, kernel.run(self, &calls[i], state));
    if (!ok) break;
    message_put_word(&reply, WIRE_OUTPUT);
    message_put_bytes(&reply, calls[i].output->data, source_of(calls[i].output)->size);
    buffers_retire(calls[i].output->data);
  }
  if (kernel.release == NULL) return ok;
  begin_step(WIRE_RELEASING, call_count - 1);
  kernel.release(self, state);
  return ok && buffers_intact();
}

/* The last call's path, or NULL after a stop. */
static const char* select_calls(size_t index) {
  const char* path = NULL;
  buffers_reset(WIRE_AT_END);
  for (int32_t i = 0; i < call_count; ++i) {
    begin_step(WIRE_SELECTING, i);
    path = plugin_fields(index).select(plugin_kernel(index), &calls[i]);
    if (path == NULL) {
      stop(WIRE_DECLINED, 0, NULL);
      break;
    }
  }
  return path;
}

static void answer_select(size_t index) {
  take_problem();
  const char* path = select_calls(index);
  if (path == NULL) return;
  message_put_word(&reply, WIRE_DONE);
  message_put_text(&reply, path);
}

static void answer_run(size_t index) {
  const size_t overread = (size_t)message_take_word(&request);
  const int32_t placements = message_take_word(&request);
  take_problem();
  if (select_calls(index) == NULL) return;
  for (int32_t placement = 0; placement < placements; ++placement) {
    place_tensors(placement, (size_t)plugin_fields(index).alignment, overread);
    if (!run_calls(index)) return;
  }
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  message_put_word(&reply, WIRE_DONE);
  message_put_word(&reply, (int32_t)(usage.ru_maxrss / 1024));
}

static void answer_list(void) {
  message_put_word(&reply, WIRE_DONE);
  message_put_word(&reply, (int32_t)plugin_kernel_count());
  for (size_t i = 0; i < plugin_kernel_count(); ++i) {
    const qc_kernel k = plugin_fields(i);
    message_put_text(&reply, k.name);
    message_put_text(&reply, k.version);
    message_put_text(&reply, k.isa);
    message_put_text(
        &reply, k.unavailable != NULL && k.unavailable[0] == '\0' ? "unavailable" : k.unavailable);
    const int32_t words[] = {k.rounding, k.saturation, (int32_t)k.flags, k.overread_bytes,
                             k.alignment};
    message_put(&reply, words, sizeof words);
  }
}

static void answer(const char* plugin_path, int32_t type) {
  const size_t index = (size_t)message_take_word(&request);
  /* Loading a large library from a cold disk is no hang of the kernel's. */
  timeout_ms = 120 * 1000;
  begin_step(WIRE_LOADING, 0);
  const char* flaw = plugin_load(plugin_path);
  timeout_ms = message_take_word(&request);
  if (flaw != NULL || index >= plugin_kernel_count()) {
    stop(WIRE_WORKER_ERROR, 0, flaw != NULL ? flaw : "the plugin has changed");
  } else if (type == WIRE_LIST) {
    answer_list();
  } else {
    (type == WIRE_SELECT ? answer_select : answer_run)(index);
  }
}

_Noreturn void serve(const char* plugin_path, int requests, int replies, Progress* shared) {
  progress = shared;
  catch_faults();
  while (message_receive(&request, requests)) {
    progress->stop = (struct wire_stop){0};
    progress->state = WORKING;
    const int32_t type = message_take_word(&request);
    if (type == WIRE_RESTART) {
      message_put_word(&reply, WIRE_DONE);
    } else {
      answer(plugin_path, type);
    }
    progress->deadline_ms = 0;
    progress->state = REPLYING;
    if (!message_send(&reply, replies)) break;
    progress->state = IDLE;
    if (type == WIRE_RESTART) _exit(0);
  }
  progress->state = FINISHED;
  _exit(0);
}
