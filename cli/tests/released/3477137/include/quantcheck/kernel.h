/* The interface between quantcheck and a kernel under test. C99, no dependencies.
 *
 * Structs only grow at the end, and a zero in a later field means "as before", so a plugin
 * built against this header loads in every later release. */
#ifndef QUANTCHECK_KERNEL_H
#define QUANTCHECK_KERNEL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define QC_MAX_RANK 5
#define QC_MAX_SPATIAL_RANK 3

/* Those after QC_F32 reach only a kernel that declares them in its `formats`. A weight of 4 or 2
 * bits has a uint8_t or an int8_t to itself; helpers.h packs them, and converts 16-bit floats. */
enum qc_dtype {
  QC_U8,
  QC_S8,
  QC_S32,
  QC_F32,
  QC_S16,
  QC_S64,
  QC_F16,
  QC_BF16,
  QC_U4,
  QC_S4,
  QC_U2,
  QC_S2
};
enum qc_op { QC_FULLY_CONNECTED, QC_CONV, QC_CONV_TRANSPOSE, QC_CONCAT };
enum qc_layout { QC_NHWC, QC_NCHW }; /* Channels last or first, at any spatial rank. */

/* QC_UNSUPPORTED, from prepare() or run(), is a refusal and no fault: the output is ignored, and
 * the case is counted as refused and replaced. QC_ERROR on a valid problem is a finding. */
enum qc_status { QC_OK, QC_UNSUPPORTED, QC_ERROR };

/* How the kernel scales an accumulator, int32 bias included; the zero point is added afterwards.
 * Naming a model adds an exact check: each output must be what the model gives for some multiplier
 * within a relative 2^-22 of the true one, or for the true one when all scales are powers of two.
 * Cases with a float bias, and concat, get the tolerance alone. */
enum qc_rounding {
  QC_ROUND_UNSPECIFIED,
  QC_ROUND_F32_HALF_EVEN, /* float32 multiply, ties to even */
  QC_ROUND_F32_HALF_AWAY, /* float32 multiply, ties away from zero */
  QC_ROUND_FIXED_HALF_UP, /* Q31 multiply, one rounding, ties up */
  QC_ROUND_FIXED_DOUBLE,  /* any left shift, Q31 high multiply (ties up), right shift (ties away) */
  QC_ROUND_FIXED_ANY /* per output, either of those two, or the last with its shift's ties up */
};

/* Which two raw u8 x s8 products the kernel may add in int16 (s8 input counts as x + 128).
 * Generated inputs stay clear of that overflow. For transposed conv, either kind means any pair,
 * with the holes between strides counted as the zero point. */
enum qc_saturation {
  QC_SATURATES_NEVER,
  QC_SATURATES_ADJACENT_PAIRS, /* k and k + 1, in (taps..., channel) order within a group */
  QC_SATURATES_ANY_PAIR
};

enum qc_flags {
  QC_REUSE_ACROSS_SHAPES =
      1 << 0, /* run() takes other batch and spatial sizes than prepare() saw */
  QC_REUSE_ACROSS_QPARAMS = 1 << 1, /* run() takes other input and output scales and zero points */
  QC_NEEDS_EVEN_WEIGHTS = 1 << 2,
  QC_NEEDS_NARROW_WEIGHTS = 1 << 3, /* s8 weights in [-127, 127] */
  /* The kernel is a runtime of such models. It gets their layers with the weights as they are,
   * whatever it declares about weights and saturation. At most one of the two. */
  QC_RUNS_TFLITE_MODELS = 1 << 4,
  QC_RUNS_ONNX_MODELS = 1 << 5,
  /* The rows of an FC, or the pixels of a channels-last conv, may lie farther apart than their data
   * in the input and the output, as strides[rank - 2] says. Outer axes are dense over that stride,
   * and the last row ends with its data. Every call of one state has the same two strides. */
  QC_TAKES_ROW_STRIDES = 1 << 6,
  /* The library documents that it leaves flush-to-zero, or another floating-point mode, changed. */
  QC_SETS_FLOAT_MODES = 1 << 7
};

/* Named as in ONNX. TFLite's SAME is QC_PAD_SAME_UPPER. A transposed conv has the padding of the
 * conv that it transposes. */
enum qc_padding { QC_PAD_EXPLICIT, QC_PAD_SAME_UPPER, QC_PAD_SAME_LOWER, QC_PAD_VALID };

/* A bound that is half a step may be rounded either way. */
enum qc_activation { QC_ACT_UNNAMED, QC_ACT_RELU, QC_ACT_RELU_N1_TO_1, QC_ACT_RELU6 };

/* How the kernel may quantize a float input to 8 bits; it may also be more exact. A symmetric step
 * is the largest magnitude / 127, and an asymmetric one is the range, with 0, / 255. A row is one
 * of an FC, or one image of a conv. A block is as long as the weights'. */
enum qc_quantizer {
  QC_NO_QUANTIZER,
  QC_TENSOR_SYMMETRIC,
  QC_TENSOR_ASYMMETRIC,
  QC_TENSOR_7_BIT, /* asymmetric, with the range / 127 */
  QC_ROW_SYMMETRIC,
  QC_ROW_ASYMMETRIC,
  QC_BLOCK_SYMMETRIC,
  QC_BLOCK_SYMMETRIC_F16 /* keeps each block's step and sum in f16, as ggml does */
};

#define QC_BIT(value) (UINT32_C(1) << (value))

/* The number formats that a kernel knows: QC_BIT(QC_F32) | QC_BIT(QC_F16), and so on. A mask of 0
 * means what stands beside it. select() or the domain declines any mix that the kernel lacks. */
typedef struct qc_formats {
  uint32_t inputs;     /* u8, s8 */
  uint32_t weights;    /* u8, s8 */
  uint32_t biases;     /* s32, f32 */
  uint32_t outputs;    /* u8, s8, s32, f32 */
  uint32_t scales;     /* f32; of the weights */
  uint32_t quantizers; /* QC_NO_QUANTIZER; of float inputs */
  int32_t blocks;      /* Not 0: an FC's weights may have a scale for each block of the depth. */
  int32_t offsets;     /* Not 0: weights may have float offsets. */
} qc_formats;

/* Data is aligned to its element type at least. */
typedef struct qc_tensor {
  int32_t dtype;
  int32_t rank;
  int64_t shape[QC_MAX_RANK];
  /* In elements. Row-major, except in concat inputs and under QC_TAKES_ROW_STRIDES. */
  int64_t strides[QC_MAX_RANK];
  void* data;
  /* Entries in each array below: 0, 1, or for weights per group, channel or block. */
  int32_t qparam_count;
  const float* scale;
  const int32_t* zero_point;

  /* A weight's real value is scale * (code - zero_point) + offset. */
  const float* offset; /* NULL for none. */
  int32_t block; /* 0 for none. Parameters go by channel, then block; the last may be short. */
  int32_t scale_dtype; /* A float type that holds each scale and offset exactly. */
} qc_tensor;

/* Always valid, and no accumulator, with or without its bias, leaves int32. With an s16 input and
 * no s32 bias, it has 48 bits. */
typedef struct qc_problem {
  uint32_t struct_size;
  int32_t op;
  int32_t layout;
  int32_t input_count;
  const qc_tensor* const* inputs;
  const qc_tensor* weights;       /* NULL for concat */
  const qc_tensor* bias;          /* NULL when absent */
  const qc_tensor* output;        /* The only tensor whose data the kernel may write. */
  int32_t output_min, output_max; /* Real values for a float output; the ends of int32 for none. */
  int32_t groups;
  int32_t strides[QC_MAX_SPATIAL_RANK];
  int32_t dilations[QC_MAX_SPATIAL_RANK];
  int32_t pads_begin[QC_MAX_SPATIAL_RANK];
  int32_t pads_end[QC_MAX_SPATIAL_RANK];
  int32_t output_padding[QC_MAX_SPATIAL_RANK];
  int32_t axis; /* Never negative. */
  int32_t threads;

  /* How a model writes the problem, for kernels that choose their code by it. The fields above
   * always say the same in numbers, so any other kernel can ignore these. */
  char model_operator[32]; /* As the case file's form.operator, such as "CONV_2D"; or empty. */
  int32_t model_version;   /* TFLite's operator version or ONNX's opset; 0 unless from a model. */
  int32_t padding;
  int32_t activation;

  int32_t quantizer;
} qc_problem;

/* Bytes next to each buffer that the kernel may read, up to 2^20. It may never write them. */
typedef struct qc_slack {
  int32_t inputs, weights, bias, scales, zero_points, output;
  int32_t heap_blocks; /* Its own, from malloc() and its kin. */
} qc_slack;

typedef struct qc_kernel qc_kernel;
struct qc_kernel {
  uint32_t struct_size; /* sizeof(qc_kernel) */
  const char* name;     /* "library/variant" */
  int32_t rounding;
  int32_t saturation;
  uint32_t flags;
  int32_t overread_bytes; /* Short for overread.inputs; the larger counts. */
  int32_t alignment;      /* Bytes that tensor data must be aligned to; 0 for no need. */
  void* context;

  /* The name of the code path that would run, or NULL for a problem the kernel does not take.
   * Tensor data and the output's scale and zero point are not known yet. Keep it cheap: the
   * search calls it to find each path and its borders. Optional if there is a domain. */
  const char* (*select)(const qc_kernel* self, const qc_problem* problem);

  /* Optional: pack the weights, given the first call's problem. The weights and bias, with their
   * data and parameters, stay valid and unchanged until release(); so do the attributes' values. */
  int32_t (*prepare)(const qc_kernel* self, const qc_problem* problem, void** state);

  /* Called several times for one state, with other input data at other addresses. */
  int32_t (*run)(const qc_kernel* self, const qc_problem* problem, void* state);

  void (*release)(const qc_kernel* self, void* state); /* Optional. */

  /* Optional text for reports and known findings. */
  const char* version;
  const char* isa;
  const char* unavailable;                          /* Why it cannot run here; NULL when it can. */
  const char* (*last_error)(const qc_kernel* self); /* After QC_UNSUPPORTED or QC_ERROR. */

  /* Optional: a condition that every call meets, such as "op == conv and batch > 0". */
  const char* domain;
  qc_slack overread;  /* Past the end. */
  qc_slack underread; /* Before the start. */

  qc_formats formats;
};

/* A plugin's one export: its kernel number `index`, or NULL past the last. */
const qc_kernel* qc_get_kernel(size_t index);

#ifdef __cplusplus
}
#endif

#endif
