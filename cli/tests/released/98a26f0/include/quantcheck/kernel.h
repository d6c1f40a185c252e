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

enum qc_dtype { QC_U8, QC_S8, QC_S32, QC_F32 };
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
  QC_NEEDS_NARROW_WEIGHTS = 1 << 3 /* s8 weights in [-127, 127] */
};

/* Data is aligned to its element type at least. */
typedef struct qc_tensor {
  int32_t dtype;
  int32_t rank;
  int64_t shape[QC_MAX_RANK];
  int64_t strides[QC_MAX_RANK]; /* In elements. Row-major, except that concat inputs may not be. */
  void* data;
  int32_t
      qparam_count; /* Entries in each array below: 0, 1, or for weights per group or channel. */
  const float* scale;
  const int32_t* zero_point;
} qc_tensor;

/* Always valid, and no accumulator, with or without its bias, leaves int32. */
typedef struct qc_problem {
  uint32_t struct_size;
  int32_t op;
  int32_t layout;
  int32_t input_count;
  const qc_tensor* const* inputs;
  const qc_tensor* weights;       /* NULL for concat */
  const qc_tensor* bias;          /* NULL when absent */
  const qc_tensor* output;        /* The only tensor whose data the kernel may write. */
  int32_t output_min, output_max; /* Unused for an f32 output. */
  int32_t groups;
  int32_t strides[QC_MAX_SPATIAL_RANK];
  int32_t dilations[QC_MAX_SPATIAL_RANK];
  int32_t pads_begin[QC_MAX_SPATIAL_RANK];
  int32_t pads_end[QC_MAX_SPATIAL_RANK];
  int32_t output_padding[QC_MAX_SPATIAL_RANK];
  int32_t axis; /* Never negative. */
  int32_t threads;
} qc_problem;

typedef struct qc_kernel qc_kernel;
struct qc_kernel {
  uint32_t struct_size; /* sizeof(qc_kernel) */
  const char* name;     /* "library/variant" */
  int32_t rounding;
  int32_t saturation;
  uint32_t flags;
  int32_t
      overread_bytes; /* How far past the end of `inputs` it may read; nothing else has slack. */
  int32_t alignment;  /* Bytes that tensor data must be aligned to; 0 for no need. */
  void* context;

  /* The name of the code path that would run, or NULL for a problem the kernel does not take.
   * Tensor data and the output's scale and zero point are not known yet. Keep it cheap: the
   * search calls it to find each path and its borders. */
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
};

/* A plugin's one export: its kernel number `index`, or NULL past the last. */
const qc_kernel* qc_get_kernel(size_t index);

#ifdef __cplusplus
}
#endif

#endif
