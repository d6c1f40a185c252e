/* These helpers do what most adapters need with a qc_problem. They are C99, and need only libm. */
#ifndef QUANTCHECK_HELPERS_H
#define QUANTCHECK_HELPERS_H

#include <math.h>
#include <quantcheck/kernel.h>
#include <string.h>

static inline int qc_is_op(const qc_problem* problem, const char* name) {
  return strcmp(problem->op_name, name) == 0;
}

/* Returns NULL if the problem has no such attribute, or if it is an empty list. */
static inline const qc_attribute* qc_find_attribute(const qc_problem* problem, const char* name) {
  const qc_attribute* attribute = problem->attributes;
  while (attribute && strcmp(attribute->name, name) != 0) attribute = attribute->next;
  return attribute;
}

/* Gives an entry of a named attribute. Pass index 0 for an attribute with a single value. The
 * result is `fallback` if the problem has no such attribute or no such entry. */
static inline int32_t qc_attribute_value(const qc_problem* problem, const char* name, int32_t index,
                                         int32_t fallback) {
  const qc_attribute* attribute = qc_find_attribute(problem, name);
  return attribute && index >= 0 && index < attribute->count ? attribute->values[index] : fallback;
}

/* Gives a real attribute, such as `alpha`, or 0 if the problem has no such attribute. */
static inline float qc_attribute_real(const qc_problem* problem, const char* name) {
  const qc_attribute* attribute = qc_find_attribute(problem, name);
  return attribute ? attribute->real : 0;
}

/* Says whether an attribute has this word as its value, as `interpolation` may have "linear". */
static inline int qc_attribute_is(const qc_problem* problem, const char* name, const char* choice) {
  const qc_attribute* attribute = qc_find_attribute(problem, name);
  return attribute && attribute->choice && strcmp(attribute->choice, choice) == 0;
}

static inline int32_t qc_dtype_bits(int32_t dtype) {
  static const int32_t bits[] = {8, 8, 32, 32, 16, 64, 16, 16, 4, 4, 2, 2, 3, 3,
                                 5, 5, 6,  6,  7,  7,  4,  4,  4, 8, 8, 8, 8};
  return bits[dtype];
}

/* Returns an element's size in bytes, as a qc_tensor holds it. */
static inline size_t qc_dtype_size(int32_t dtype) { return (size_t)(qc_dtype_bits(dtype) + 7) / 8; }

static inline int qc_is_float(int32_t dtype) {
  return dtype == QC_F32 || dtype == QC_F16 || dtype == QC_BF16;
}

static inline int qc_is_unsigned(int32_t dtype) {
  return dtype == QC_U8 || dtype == QC_U4 || dtype == QC_U2 || dtype == QC_U3 || dtype == QC_U5 ||
         dtype == QC_U6 || dtype == QC_U7 || dtype >= QC_NF4;
}

/* Converts the bits of a QC_F16 or a QC_BF16 to a float. */
static inline float qc_half_to_float(int32_t dtype, uint16_t half) {
  const uint32_t size = half & 0x7FFFU;
  uint32_t bits = (uint32_t)half << 16;
  float value = 0;
  if (dtype == QC_F16) {
    if (size < 0x400) return (half == size ? 0x1p-24F : -0x1p-24F) * (float)size;
    bits = (bits & 0x80000000U) | ((size << 13) + (size < 0x7C00 ? 0x38000000U : 0x70000000U));
  }
  memcpy(&value, &bits, sizeof value);
  return value;
}

/* Returns the bits of the nearest QC_F16 or QC_BF16, with ties to even. */
static inline uint16_t qc_float_to_half(int32_t dtype, float value) {
  uint32_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  const uint32_t sign = bits >> 16 & 0x8000U;
  const uint32_t size = bits & 0x7FFFFFFFU;
  if (size > 0x7F800000U) return 0x7FFF;
  if (dtype == QC_BF16) return (uint16_t)((bits + 0x7FFFU + (bits >> 16 & 1)) >> 16);
  if (size >= 0x47800000U) return (uint16_t)(sign | 0x7C00U);
  if (size < 0x38800000U) return (uint16_t)(sign | (uint32_t)rintf(fabsf(value) * 0x1p24F));
  return (uint16_t)(sign | (size - 0x38000000U + 0xFFFU + (size >> 13 & 1)) >> 13);
}

/* Returns element `index` of a tensor whose type has at most 8 bits. */
static inline int32_t qc_code(const qc_tensor* tensor, int64_t index) {
  return qc_is_unsigned(tensor->dtype) ? ((const uint8_t*)tensor->data)[index]
                                       : ((const int8_t*)tensor->data)[index];
}

/* Returns element `index` of a tensor of any type. The result is an integer code, a float, or the
 * table's entry for a code. */
static inline double qc_load(const qc_tensor* tensor, int64_t index) {
  const void* data = tensor->data;
  switch (tensor->dtype) {
    case QC_S16:
      return ((const int16_t*)data)[index];
    case QC_S32:
      return ((const int32_t*)data)[index];
    case QC_S64:
      return (double)((const int64_t*)data)[index];
    case QC_F32:
      return (double)((const float*)data)[index];
    case QC_F16:
    case QC_BF16:
      return (double)qc_half_to_float(tensor->dtype, ((const uint16_t*)data)[index]);
    default:
      if (tensor->dtype >= QC_NF4) return (double)tensor->table[qc_code(tensor, index)];
      return qc_code(tensor, index);
  }
}

/* Clamps and rounds a result, and writes it to a float output. */
static inline void qc_store_real(const qc_problem* problem, int64_t index, float value) {
  const qc_tensor* output = problem->output;
  if (problem->output_min != INT32_MIN && value < (float)problem->output_min)
    value = (float)problem->output_min;
  if (problem->output_max != INT32_MAX && value > (float)problem->output_max)
    value = (float)problem->output_max;
  if (output->dtype == QC_F32) {
    ((float*)output->data)[index] = value;
  } else {
    ((uint16_t*)output->data)[index] = qc_float_to_half(output->dtype, value);
  }
}

/* Packs `count` codes from index `first` on, each plus `shift`, with the first in the lowest bits
 * of a byte. A code may span two bytes. The rest of the last byte is zero. */
static inline void qc_pack(const qc_tensor* weights, int64_t first, int64_t count, int32_t shift,
                           uint8_t* packed) {
  const int32_t bits = qc_dtype_bits(weights->dtype);
  memset(packed, 0, (size_t)(count * bits + 7) / 8);
  for (int64_t i = 0; i < count; ++i) {
    const int32_t code = (((const uint8_t*)weights->data)[first + i] + shift) & ((1 << bits) - 1);
    const int64_t place = i * bits % 8;
    packed[i * bits / 8] |= (uint8_t)(code << place);
    if (place + bits > 8) packed[i * bits / 8 + 1] |= (uint8_t)(code >> (8 - place));
  }
}

/* Counts the rows of a channels-last tensor as a matrix: an FC's rows, or the pixels of all
 * images. */
static inline int64_t qc_rows(const qc_tensor* tensor) {
  int64_t rows = 1;
  for (int32_t axis = 0; axis + 1 < tensor->rank; ++axis) rows *= tensor->shape[axis];
  return rows;
}

static inline int64_t qc_columns(const qc_tensor* tensor) {
  return tensor->shape[tensor->rank - 1];
}

static inline int64_t qc_elements(const qc_tensor* tensor) {
  return qc_rows(tensor) * qc_columns(tensor);
}

/* Returns the index in a dense input of the element that broadcasts to element `index` of the
 * output. The last `skipped` axes of both are left out, so 2 gives the index of a matrix. */
static inline int64_t qc_broadcast_index(const qc_tensor* input, const qc_tensor* output,
                                         int32_t skipped, int64_t index) {
  int64_t source = 0;
  int64_t step = 1;
  for (int32_t back = skipped + 1; back <= input->rank; ++back) {
    const int64_t extent = input->shape[input->rank - back];
    source += index % output->shape[output->rank - back] % extent * step;
    index /= output->shape[output->rank - back];
    step *= extent;
  }
  return source;
}

/* Returns the number of blocks in each row of an input, or in each output channel of the weights.
 * It is 1 for a tensor without blocks. */
static inline int64_t qc_block_count(const qc_tensor* tensor) {
  return tensor->block == 0 ? 1 : (qc_columns(tensor) + tensor->block - 1) / tensor->block;
}

/* Returns the number of elements from the start of one row to the start of the next. */
static inline int64_t qc_row_stride(const qc_tensor* tensor) {
  return tensor->rank < 2 ? tensor->shape[0] : tensor->strides[tensor->rank - 2];
}

/* Returns the index of an output channel's scale and zero point in the weights. With blocks, add
 * the block's number. */
static inline int64_t qc_qparam_index(const qc_problem* problem, int64_t channel) {
  return channel * problem->weights->qparam_count / problem->weights->shape[0];
}

static inline int32_t qc_weight_zero_point(const qc_problem* problem, int64_t channel) {
  return problem->weights->zero_point[qc_qparam_index(problem, channel)];
}

/* Returns the factor that converts an accumulator to output steps, or to the real value if the
 * output has no scale. */
static inline double qc_multiplier(const qc_problem* problem, int64_t channel) {
  const double unit = (double)problem->inputs[0]->scale[0] *
                      (double)problem->weights->scale[qc_qparam_index(problem, channel)];
  return problem->output->qparam_count == 0 ? unit : unit / (double)problem->output->scale[0];
}

static inline float qc_multiplier_f32(const qc_problem* problem, int64_t channel) {
  return (float)qc_multiplier(problem, channel);
}

/* The multiplier is mantissa * 2^(shift - 31), with the mantissa from 2^30 to 2^31 - 1. */
typedef struct qc_q31 {
  int32_t mantissa;
  int32_t shift; /* A positive shift is to the left. */
} qc_q31;

static inline qc_q31 qc_multiplier_q31(const qc_problem* problem, int64_t channel) {
  int exponent = 0;
  const double mantissa = round(ldexp(frexp(qc_multiplier(problem, channel), &exponent), 31));
  const int has_carried = mantissa > INT32_MAX;
  const qc_q31 result = {(int32_t)(has_carried ? mantissa / 2 : mantissa), exponent + has_carried};
  return result;
}

/* Copies a tensor, densely, with axis order[i] as axis i. {1, 2, 3, 0} turns a 2D conv's weights
 * from OHWI into HWIO. */
static inline void qc_permute(const qc_tensor* tensor, const int32_t* order, void* target) {
  const size_t size = qc_dtype_size(tensor->dtype);
  const int64_t count = qc_elements(tensor);
  for (int64_t index = 0; index < count; ++index) {
    int64_t source = 0;
    int64_t rest = index;
    for (int32_t i = tensor->rank - 1; i >= 0; --i) {
      source += rest % tensor->shape[order[i]] * tensor->strides[order[i]];
      rest /= tensor->shape[order[i]];
    }
    memcpy((char*)target + (size_t)index * size, (const char*)tensor->data + (size_t)source * size,
           size);
  }
}

#endif
