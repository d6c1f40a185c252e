/* Puts gemm_4x8.c under test: its packing is prepare(), and the loop over its rows is run(). */
#include <quantcheck/helpers.h>
#include <stdlib.h>

#include "gemm_4x8.c"

static int32_t pack(const qc_kernel* self, const qc_problem* p, void** packed) {
  const size_t columns = qc_columns(p->output), depth = qc_columns(p->weights);
  *packed = malloc(gemm_packed_size(columns, depth));
  gemm_pack(columns, depth, p->weights->data, p->bias->data, p->inputs[0]->zero_point[0], *packed);
  return QC_OK;
}

static int32_t multiply(const qc_kernel* self, const qc_problem* p, void* packed) {
  const qc_tensor *a = p->inputs[0], *c = p->output;
  for (int64_t m = 0, rows = qc_rows(a); m < rows; m += MR)
    gemm_4x8(rows - m < MR ? rows - m : MR, qc_columns(c), qc_columns(a),
             (uint8_t*)a->data + m * qc_row_stride(a), qc_row_stride(a), packed,
             (uint8_t*)c->data + m * qc_row_stride(c), qc_row_stride(c), qc_multiplier_f32(p, 0),
             c->zero_point[0]);
  return QC_OK;
}

static void unpack(const qc_kernel* self, void* packed) { free(packed); }

const qc_kernel* qc_get_kernel(size_t index) {
  static qc_kernel kernel = {
      .struct_size = sizeof kernel,
      .name = "example/gemm-4x8",
      .rounding = QC_ROUND_F32_HALF_EVEN,
      .saturation = QC_SATURATES_ADJACENT_PAIRS,
      .flags = QC_TAKES_ROW_STRIDES | QC_REUSE_ACROSS_SHAPES,
      .domain =
          "op == fully_connected and input_type == u8 and weight_type == s8 and output_type == u8 "
          "and granularity == tensor and weight_zero_point == 0 and bias == s32 and clamp == none",
      .prepare = pack,
      .run = multiply,
      .release = unpack};
  if (!__builtin_cpu_supports("avx2")) kernel.unavailable = "this CPU has no AVX2";
  return index == 0 ? &kernel : NULL;
}
