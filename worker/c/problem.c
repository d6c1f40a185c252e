#include "problem.h"

#include <quantcheck/helpers.h>
#include <string.h>

#include "buffers.h"
#include "shadow.h"

/* A Source is a tensor as it arrived. Its pointers lead into the request. */
typedef struct {
  qc_tensor tensor;
  const void* bytes;
  size_t size;
  const float* scale;
  const int32_t* zero_point;
  const float* offset;
} Source;

static Source sources[MOST_TENSORS];
static const qc_tensor* tensors[MOST_TENSORS];
static size_t tensor_count;
static qc_problem calls[MOST_CALLS];
static int32_t call_count;
static qc_attribute attributes[WIRE_MOST_OPERATORS * WIRE_MOST_NAMED_ATTRIBUTES];
static size_t attribute_count;

/* A name travels with its terminating zero. */
static const char* take_name(Message* request) {
  const size_t size = (size_t)message_take_word(request);
  return size == 0 ? NULL : message_take(request, size);
}

static const float* take_floats(Message* request) {
  const size_t count = (size_t)message_take_word(request);
  return count == 0 ? NULL : message_take(request, sizeof(float) * count);
}

static const qc_tensor* take_tensor(Message* request) {
  if (tensor_count == MOST_TENSORS) worker_fail("too many tensors");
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
  tensor->block = message_take_word(request);
  tensor->scale_dtype = message_take_word(request);
  tensor->offset = source->offset = take_floats(request);
  tensor->table = take_floats(request);
  tensor->super_scale = take_floats(request);
  tensor->super_offset = take_floats(request);
  tensor->encoding = take_name(request);
  source->size = (size_t)message_take_word(request);
  source->bytes = message_take(request, (size_t)message_take_word(request));
  return tensors[tensor_count++] = tensor;
}

static const qc_attribute* take_attribute(Message* request, const qc_attribute* next) {
  if (attribute_count == sizeof attributes / sizeof *attributes) worker_fail("too many attributes");
  qc_attribute* attribute = &attributes[attribute_count++];
  attribute->next = next;
  attribute->name = take_name(request);
  attribute->count = message_take_word(request);
  attribute->values = message_take(request, sizeof(int32_t) * attribute->count);
  memcpy(&attribute->real, message_take(request, sizeof(float)), sizeof(float));
  attribute->choice = take_name(request);
  return attribute;
}

void problem_take(Message* request) {
  attribute_count = 0;
  tensor_count = 0;
  call_count = 0;
  problem_take_another(request);
}

void problem_take_another(Message* request) {
  qc_problem shared = {.struct_size = sizeof shared};
  shared.op = message_take_word(request);
  shared.layout = message_take_word(request);
  memcpy((char*)&shared + offsetof(qc_problem, groups), message_take(request, WIRE_ATTRIBUTE_BYTES),
         WIRE_ATTRIBUTE_BYTES);
  shared.op_name = take_name(request);
  for (int32_t left = message_take_word(request); left > 0; --left)
    shared.attributes = take_attribute(request, shared.attributes);
  if (message_take_word(request)) shared.weights = take_tensor(request);
  if (message_take_word(request)) shared.bias = take_tensor(request);
  const int32_t first = call_count;
  call_count += message_take_word(request);
  if (call_count <= first || call_count > MOST_CALLS) worker_fail("a bad number of calls");
  for (qc_problem* call = calls + first; call < calls + call_count; ++call) {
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

/* Only an operator with weights has gaps between rows. Another operator's strided input arrives as
 * it lies in memory. */
static Rows rows_of(const qc_tensor* tensor) {
  const size_t size = source_of(tensor)->size;
  const int32_t last = tensor->rank - 1;
  if (calls[0].weights == NULL || last == 0 || size == 0 ||
      tensor->strides[last - 1] == tensor->shape[last])
    return (Rows){1, size, size};
  const size_t row = (size_t)tensor->shape[last] * qc_dtype_size(tensor->dtype);
  return (Rows){size / row, row, (size_t)tensor->strides[last - 1] * qc_dtype_size(tensor->dtype)};
}

static void place_tensor(const qc_tensor* tensor, enum wire_buffer role, size_t alignment) {
  if (tensor == NULL) return;
  Source* source = source_of(tensor);
  const size_t element = qc_dtype_size(tensor->dtype);
  source->tensor.data = buffers_place(role, role == WIRE_RESULT ? NULL : source->bytes,
                                      rows_of(tensor), alignment > element ? alignment : element);
  if (tensor->qparam_count == 0) return;
  const size_t size = sizeof(float) * tensor->qparam_count;
  const Rows list = {1, size, size};
  source->tensor.scale = buffers_place(WIRE_SCALES, source->scale, list, sizeof(float));
  source->tensor.zero_point =
      buffers_place(WIRE_ZERO_POINTS, source->zero_point, list, sizeof(int32_t));
  if (source->offset != NULL)
    source->tensor.offset = buffers_place(WIRE_ZERO_POINTS, source->offset, list, sizeof(float));
}

void problem_place(enum wire_placement placement, size_t alignment) {
  buffers_reset(placement);
  for (const qc_problem* call = calls; call < calls + call_count; ++call) {
    /* The calls of one operator share its weights and bias. */
    if (call == calls || call->weights != call[-1].weights) {
      place_tensor(call->weights, WIRE_WEIGHTS, alignment);
      place_tensor(call->bias, WIRE_BIAS, alignment);
    }
    for (int32_t i = 0; i < call->input_count; ++i)
      place_tensor(call->inputs[i], WIRE_INPUT, alignment);
    place_tensor(call->output, WIRE_RESULT, alignment);
  }
}

void problem_put_output(int32_t call, Message* reply) {
  const qc_tensor* output = calls[call].output;
  const Rows rows = rows_of(output);
  message_put_word(reply, WIRE_OUTPUT);
  message_put_word(reply, (int32_t)(rows.count * rows.size));
  unsigned char* bytes = message_space(reply, rows.count * rows.size);
  for (size_t row = 0; row < rows.count; ++row)
    memcpy(bytes + row * rows.size, (const char*)output->data + row * rows.stride, rows.size);
  shadow_expect_initialized(bytes, rows.count * rows.size);
}

int32_t problem_call_count(void) { return call_count; }

const qc_problem* problem_call(int32_t index) { return &calls[index]; }

size_t problem_bytes(void) {
  size_t bytes = 0;
  for (size_t i = 0; i < tensor_count; ++i) bytes += sources[i].size;
  return bytes;
}
