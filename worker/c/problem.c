#include "problem.h"

#include <string.h>

#include "buffers.h"

enum { MAX_CALLS = 1025, MAX_TENSORS = 2 * MAX_CALLS + 2 };

/* A tensor as it came, pointing into the request. */
typedef struct {
  qc_tensor tensor;
  const void* bytes;
  size_t size;
  const float* scale;
  const int32_t* zero_point;
} Source;

static Source sources[MAX_TENSORS];
static const qc_tensor* tensors[MAX_TENSORS];
static size_t tensor_count;
static qc_problem calls[MAX_CALLS];
static int32_t call_count;

static const qc_tensor* take_tensor(Message* request) {
  if (tensor_count == MAX_TENSORS) worker_fail("too many tensors");
  Source* source = &sources[tensor_count];
  qc_tensor* tensor = &source->tensor;
  *source = (Source){0};
  tensor->dtype = message_take_word(request);
  tensor->rank = message_take_word(request);
  for (int i = 0; i < tensor->rank; ++i) tensor->shape[i] = message_take_word(request);
  for (int i = 0; i < tensor->rank; ++i) tensor->strides[i] = message_take_word(request);
  tensor->qparam_count = message_take_word(request);
  if (tensor->qparam_count > 0) {
    tensor->scale = source->scale = message_take(request, sizeof(float) * tensor->qparam_count);
    tensor->zero_point = source->zero_point =
        message_take(request, sizeof(int32_t) * tensor->qparam_count);
  }
  source->size = (size_t)message_take_word(request);
  source->bytes = message_take(request, (size_t)message_take_word(request));
  return tensors[tensor_count++] = tensor;
}

void problem_take(Message* request) {
  qc_problem shared = {.struct_size = sizeof shared};
  tensor_count = 0;
  shared.op = message_take_word(request);
  shared.layout = message_take_word(request);
  shared.groups = message_take_word(request);
  shared.axis = message_take_word(request);
  shared.threads = message_take_word(request);
  int32_t* attributes[] = {shared.strides, shared.dilations, shared.pads_begin, shared.pads_end,
                           shared.output_padding};
  for (size_t i = 0; i < sizeof attributes / sizeof *attributes; ++i) {
    memcpy(attributes[i], message_take(request, sizeof shared.strides), sizeof shared.strides);
  }
  memcpy(shared.model_operator, message_take(request, sizeof shared.model_operator),
         sizeof shared.model_operator);
  shared.model_version = message_take_word(request);
  shared.padding = message_take_word(request);
  shared.activation = message_take_word(request);
  if (message_take_word(request)) shared.weights = take_tensor(request);
  if (message_take_word(request)) shared.bias = take_tensor(request);
  call_count = message_take_word(request);
  if (call_count < 1 || call_count > MAX_CALLS) worker_fail("a bad number of calls");
  for (qc_problem* call = calls; call < calls + call_count; ++call) {
    *call = shared;
    call->output_min = message_take_word(request);
    call->output_max = message_take_word(request);
    call->input_count = message_take_word(request);
    call->inputs = &tensors[tensor_count];
    for (int32_t i = 0; i < call->input_count; ++i) take_tensor(request);
    call->output = take_tensor(request);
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

void problem_place(enum wire_placement placement, size_t alignment, size_t overread) {
  buffers_reset(placement);
  place_tensor(calls[0].weights, WIRE_WEIGHTS, alignment, 0);
  place_tensor(calls[0].bias, WIRE_BIAS, alignment, 0);
  for (const qc_problem* call = calls; call < calls + call_count; ++call) {
    for (int32_t i = 0; i < call->input_count; ++i)
      place_tensor(call->inputs[i], WIRE_INPUT, alignment, overread);
    place_tensor(call->output, WIRE_RESULT, alignment, 0);
  }
}

int32_t problem_call_count(void) { return call_count; }

const qc_problem* problem_call(int32_t index) { return &calls[index]; }

size_t problem_size_of(const qc_tensor* tensor) { return source_of(tensor)->size; }

size_t problem_bytes(void) {
  size_t bytes = 0;
  for (size_t i = 0; i < tensor_count; ++i) bytes += sources[i].size;
  return bytes;
}
