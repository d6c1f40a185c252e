/* A plain conv and FC, in one copy for each drawn bug. drawn_bugs.py writes drawn_bugs.inc.
 * A bug is an ordinary `if` on the layer's facts, so a fuzzer sees it as it would see a real one.
 */
#include <quantcheck/helpers.h>

enum { DEPTH_AXIS, HEIGHT, WIDTH, AXES };

typedef struct {
  int64_t in, out, kernel, stride, dilation, pad_begin, pad_end;
  int64_t input_step, weight_step, output_step;
} Axis;

/* The fields are named after the features of docs/conditions.md. */
typedef struct {
  int64_t batch, groups, group_inputs, group_outputs, input_channels, output_channels;
  int64_t taps, depth, output_pixels, rows;
  Axis d, h, w;
  int32_t channel_axis;
} Layer;

static Axis axis_of(const qc_problem* p, int32_t which) {
  const qc_tensor *input = p->inputs[0], *weights = p->weights, *output = p->output;
  const int32_t index = which - AXES + input->rank - 2;
  if (index < 0) return (Axis){1, 1, 1, 1, 1, 0, 0, 0, 0, 0};
  const int32_t at = index + (p->layout == QC_NCHW ? 2 : 1);
  Axis axis = {input->shape[at],   output->shape[at], 1, 1, 1, 0, 0, input->strides[at], 0,
               output->strides[at]};
  if (p->op == QC_FULLY_CONNECTED) return axis;
  axis.kernel = weights->shape[at];
  axis.stride = p->strides[index];
  axis.dilation = p->dilations[index];
  axis.pad_begin = p->pads_begin[index];
  axis.pad_end = p->pads_end[index];
  axis.weight_step = weights->strides[at];
  return axis;
}

static Layer layer_of(const qc_problem* p) {
  const qc_tensor* input = p->inputs[0];
  Layer f = {.batch = input->rank > 1 ? input->shape[0] : 1,
             .groups = p->groups,
             .output_channels = p->weights->shape[0],
             .d = axis_of(p, DEPTH_AXIS),
             .h = axis_of(p, HEIGHT),
             .w = axis_of(p, WIDTH),
             .channel_axis = p->layout == QC_NCHW ? 1 : input->rank - 1};
  f.input_channels = input->shape[f.channel_axis];
  f.group_inputs = f.input_channels / f.groups;
  f.group_outputs = f.output_channels / f.groups;
  f.taps = f.d.kernel * f.h.kernel * f.w.kernel;
  f.depth = f.taps * f.group_inputs;
  f.output_pixels = f.d.out * f.h.out * f.w.out;
  f.rows = f.batch * f.output_pixels;
  return f;
}

/* Sums the products of one output, whose place on each axis is in `at`. */
static int32_t sum_at(const qc_problem* p, const Layer* f, int64_t image, int64_t channel,
                      const int64_t* at) {
  const qc_tensor *input = p->inputs[0], *weights = p->weights;
  const Axis* axes[AXES] = {&f->d, &f->h, &f->w};
  const int64_t input_step = input->strides[f->channel_axis];
  const int64_t weight_step = weights->strides[p->layout == QC_NCHW ? 1 : weights->rank - 1];
  const int32_t input_zero = input->zero_point[0], weight_zero = qc_weight_zero_point(p, channel);
  int32_t sum = 0;
  for (int64_t tap = 0; tap < f->taps; ++tap) {
    int64_t x =
        image * input->strides[0] + channel / f->group_outputs * f->group_inputs * input_step;
    int64_t w = channel * weights->strides[0];
    int is_inside = 1;
    for (int64_t i = WIDTH, rest = tap; i >= 0; rest /= axes[i--]->kernel) {
      const Axis* a = axes[i];
      const int64_t place = at[i] * a->stride + rest % a->kernel * a->dilation - a->pad_begin;
      is_inside &= place >= 0 && place < a->in;
      x += place * a->input_step;
      w += rest % a->kernel * a->weight_step;
    }
    for (int64_t c = 0; is_inside && c < f->group_inputs; ++c) {
      sum += (qc_code(input, x + c * input_step) - input_zero) *
             (qc_code(weights, w + c * weight_step) - weight_zero);
    }
  }
  return sum;
}

static void store(const qc_problem* p, int64_t channel, int32_t sum, int64_t index) {
  const qc_tensor* output = p->output;
  const double total = sum + (p->bias ? qc_load(p->bias, channel) : 0);
  const double code = rint(total * qc_multiplier(p, channel)) + output->zero_point[0];
  ((uint8_t*)output->data)[index] =
      (uint8_t)(int32_t)fmin(fmax(code, p->output_min), p->output_max);
}

/* The generated file defines BUGS, bug_names and is_wrong(). */
#include "drawn_bugs.inc"

static int32_t run(const qc_kernel* self, const qc_problem* p, void* state) {
  (void)state;
  const Layer f = layer_of(p);
  const int64_t* steps = p->output->strides;
  for (int64_t row = 0; row < f.rows; ++row) {
    const int64_t image = row / f.output_pixels;
    const int64_t at[AXES] = {row / f.w.out / f.h.out % f.d.out, row / f.w.out % f.h.out,
                              row % f.w.out};
    const int64_t first = image * steps[0] + at[DEPTH_AXIS] * f.d.output_step +
                          at[HEIGHT] * f.h.output_step + at[WIDTH] * f.w.output_step;
    for (int64_t channel = 0; channel < f.output_channels; ++channel)
      store(p, channel, sum_at(p, &f, image, channel, at), first + channel * steps[f.channel_axis]);
  }
  if (f.rows > 0 && is_wrong((const char* const*)self->context - bug_names, p, &f))
    *(uint8_t*)p->output->data ^= 0x10;
  return QC_OK;
}

const qc_kernel* qc_get_kernel(size_t index) {
  static qc_kernel kernels[BUGS];
  if (index >= BUGS) return NULL;
  kernels[index] = (qc_kernel){
      .struct_size = sizeof(qc_kernel),
      .name = bug_names[index],
      .context = (void*)&bug_names[index],
      .run = run,
      .domain =
          "(op == conv or op == fully_connected) and (output_type == u8 or output_type == s8) and "
          "bias != f32"};
  return &kernels[index];
}
