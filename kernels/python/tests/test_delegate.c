/* This is a TFLite external delegate for the tests. It takes a uint8 FC, and an FC of floats with
 * int8 weights that have one scale. Its option `mode` is right, drops-bias or idle. No package
 * ships TFLite's headers, so the structs here spell out the part of its ABI that is used. */
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { OK = 0, FLOAT32 = 1, UINT8 = 3, INT8 = 9, FULLY_CONNECTED = 9, RELU = 1 };

typedef struct {
  int size;
  int data[3];
} Integers;

typedef struct {
  int type;
  void* data;
  Integers* shape;
  float scale;
  int32_t zero_point;
  int allocation_type;
  size_t bytes;
  void* unused[8];
} Tensor;

typedef struct {
  Integers* inputs;
  Integers* outputs;
  void* unused[3];
  const int* options; /* An FC's options start with its activation. */
} Node;

typedef struct Context Context;
typedef struct Delegate Delegate;

typedef struct {
  void* (*init)(Context*, const char*, size_t);
  void (*free)(Context*, void*);
  int (*prepare)(Context*, Node*);
  int (*invoke)(Context*, Node*);
  void* profiling_string;
  int32_t code;
  const char* name;
  int version;
  void* unused[3];
} Registration;

struct Context {
  size_t tensor_count;
  void* get_plan;
  Tensor* tensors;
  void* unused[4];
  int (*get_node)(Context*, int, Node**, Registration**);
  int (*replace_nodes)(Context*, Registration, const Integers*, Delegate*);
};

struct Delegate {
  void* data;
  int (*prepare)(Context*, Delegate*);
  void* unused[5];
};

static const char* mode = "right";
static Integers operands;
static int result;
static int activation;

static const void* bias_data(const Context* context) {
  const int adds_bias = operands.data[2] >= 0 && strcmp(mode, "drops-bias") != 0;
  return adds_bias ? context->tensors[operands.data[2]].data : NULL;
}

static int invoke(Context* context, Node* node) {
  (void)node;
  const Tensor* x = &context->tensors[operands.data[0]];
  const Tensor* w = &context->tensors[operands.data[1]];
  const Tensor* y = &context->tensors[result];
  const int32_t* bias = bias_data(context);
  const size_t outputs = (size_t)w->shape->data[0];
  const size_t depth = (size_t)w->shape->data[1];
  for (size_t i = 0; i < y->bytes; ++i) {
    const uint8_t* row = (const uint8_t*)x->data + i / outputs * depth;
    const uint8_t* weights = (const uint8_t*)w->data + i % outputs * depth;
    double sum = bias != NULL ? bias[i % outputs] : 0;
    for (size_t k = 0; k < depth; ++k) {
      sum += (row[k] - x->zero_point) * (weights[k] - w->zero_point);
    }
    const double stored = rint(sum * x->scale * w->scale / y->scale) + y->zero_point;
    ((uint8_t*)y->data)[i] = (uint8_t)fmin(fmax(stored, activation ? y->zero_point : 0), 255);
  }
  return OK;
}

static int invoke_on_floats(Context* context, Node* node) {
  (void)node;
  const float* x = context->tensors[operands.data[0]].data;
  const Tensor* w = &context->tensors[operands.data[1]];
  const Tensor* y = &context->tensors[result];
  const float* bias = bias_data(context);
  const size_t outputs = (size_t)w->shape->data[0];
  const size_t depth = (size_t)w->shape->data[1];
  for (size_t i = 0; i < y->bytes / sizeof(float); ++i) {
    const int8_t* weights = (const int8_t*)w->data + i % outputs * depth;
    double sum = bias != NULL ? bias[i % outputs] : 0;
    for (size_t k = 0; k < depth; ++k)
      sum += (double)x[i / outputs * depth + k] * weights[k] * w->scale;
    ((float*)y->data)[i] = (float)(activation ? fmax(sum, 0) : sum);
  }
  return OK;
}

static int claim_nodes(Context* context, Delegate* delegate) {
  Node* node = NULL;
  Registration* registration = NULL;
  context->get_node(context, 0, &node, &registration);
  if (strcmp(mode, "idle") == 0 || registration->code != FULLY_CONNECTED || node->options[0] > RELU)
    return OK;
  const int type = context->tensors[node->inputs->data[0]].type;
  const Tensor* w = &context->tensors[node->inputs->data[1]];
  if (type != UINT8 && !(type == FLOAT32 && w->type == INT8 && w->scale > 0)) return OK;
  operands = *node->inputs;
  result = node->outputs->data[0];
  activation = node->options[0];
  const Registration own = {
      .invoke = type == UINT8 ? invoke : invoke_on_floats, .name = "test", .version = 1};
  return context->replace_nodes(context, own, &(Integers){1, {0}}, delegate);
}

Delegate* tflite_plugin_create_delegate(const char* const* keys, const char* const* values,
                                        size_t count, void (*complain)(const char*)) {
  static Delegate delegate = {.prepare = claim_nodes};
  for (size_t i = 0; i < count; ++i) {
    if (strcmp(keys[i], "mode") != 0) {
      complain("the only option is mode");
      return NULL;
    }
    mode = values[i];
  }
  return &delegate;
}

void tflite_plugin_destroy_delegate(Delegate* delegate) { (void)delegate; }
