/* This header lists the encodings, and packs tensors as ggml stores them. It is C99.
 *
 * An encoding is a named format for a matrix, such as q4_K. It settles the type of the codes, the
 * length of a block, the values that scales and offsets can have, and the place of each bit in
 * memory. Each encoding is one entry in the table of qc_encoding_at(). quantcheck validates,
 * generates, shrinks, packs and imports by that entry alone.
 *
 * A row is stored as a series of superblocks, each of which has one or more blocks. In an encoding
 * with two levels, a superblock has one f16 scale, and each block has a small integer that
 * multiplies it: the sub-scale. Offsets are stored in the same way. */
#ifndef QUANTCHECK_ENCODINGS_H
#define QUANTCHECK_ENCODINGS_H

#include <quantcheck/helpers.h>
#include <stdlib.h>

/* This header is also C, which has no nullptr. NOLINTBEGIN(modernize-use-nullptr) */

#define QC_MAX_SUPERBLOCK 256
#define QC_MAX_FIELDS 11

/* A superblock stores these lists of numbers. */
enum qc_part {
  QC_CODES,
  QC_SCALES, /* With two levels, this and the next are the superblock's own. */
  QC_OFFSETS,
  QC_SUB_SCALES,
  QC_SUB_OFFSETS, /* An offset is -1 times this times the superblock's offset. */
  QC_REAL_SUM,    /* This is the sum of the real values, as an f16. */
  QC_CODE_SUMS,   /* Each is the sum of 16 codes. */
  QC_PARTS
};

/* A field stores `bits` bits, from bit `low_bit` up, of `count` numbers of a part. The numbers
 * fill `run` consecutive bytes at bit `shift`, then the same bytes at the next higher bits, and
 * then the next `run` bytes. A number of over 8 bits takes whole bytes, in little-endian order. */
typedef struct qc_field {
  int16_t part, byte, count, bits, run, low_bit, first, shift;
} qc_field;

typedef struct qc_encoding {
  const char* name;
  /* This names the encoding of the input that these weights are multiplied by. It is "" if that
   * input is a float, and NULL if this encoding is itself for inputs only. */
  const char* input;
  int32_t dtype;
  int32_t zero_point;
  int32_t block;
  int32_t superblock;  /* A row's length is a multiple of this. */
  int32_t scale_dtype; /* With two levels, this is the type of the superblock's scale. */
  int32_t offsets;     /* If not 0, each block has an offset. */
  /* A sub-scale is at least `lowest` and at most `highest`, and `bias` is added to store it. A
   * sub-offset lies between 0 and `highest`. All three are 0 if there is only one level. */
  struct {
    int32_t lowest, highest, bias;
  } sub;
  int32_t ggml_type; /* This is 0 if ggml lacks the encoding, which then has no layout. */
  int32_t bytes;     /* This is the size of a superblock. */
  qc_field fields[QC_MAX_FIELDS];
} qc_encoding;

/* Returns NULL past the last encoding. Saved files rely on the order, so new entries go last. */
static inline const qc_encoding* qc_encoding_at(size_t index) {
  /* clang-format off */
#define QC_FIELD(part, byte, count, bits, run, low_bit) {QC_##part, byte, count, bits, run, low_bit, 0, 0}
#define QC_ONE(part, byte, bits) QC_FIELD(part, byte, 1, bits, 1, 0)
/* Twelve bytes hold eight sub-scales and eight sub-offsets of 6 bits. The first four of each are
 * whole. The upper bits of the others fill the two bits that are left above them. */
#define QC_SIX_BIT_PAIRS \
    QC_ONE(SCALES, 0, 16), QC_ONE(OFFSETS, 2, 16), \
    {QC_SUB_SCALES,   4, 4, 6, 4, 0, 0, 0}, {QC_SUB_SCALES,  12, 4, 4, 4, 0, 4, 0}, {QC_SUB_SCALES,  4, 4, 2, 4, 4, 4, 6}, \
    {QC_SUB_OFFSETS,  8, 4, 6, 4, 0, 0, 0}, {QC_SUB_OFFSETS, 12, 4, 4, 4, 0, 4, 4}, {QC_SUB_OFFSETS, 8, 4, 2, 4, 4, 4, 6}
  static const qc_encoding all[] = {
    /* name    input   codes  zero block super scales  offsets sub-scales  ggml bytes */
    {"q4_0",   "q8_0", QC_U4,     8,  32,  32, QC_F16,   0, {0, 0, 0},       2,  18,
     {QC_ONE(SCALES, 0, 16), QC_FIELD(CODES, 2, 32, 4, 16, 0)}},
    {"q4_1",   "q8_1", QC_U4,     0,  32,  32, QC_F16,   1, {0, 0, 0},       3,  20,
     {QC_ONE(SCALES, 0, 16), QC_ONE(OFFSETS, 2, 16), QC_FIELD(CODES, 4, 32, 4, 16, 0)}},
    {"q5_0",   "q8_0", QC_U5,    16,  32,  32, QC_F16,   0, {0, 0, 0},       6,  22,
     {QC_ONE(SCALES, 0, 16), QC_FIELD(CODES, 2, 32, 1, 1, 4), QC_FIELD(CODES, 6, 32, 4, 16, 0)}},
    {"q5_1",   "q8_1", QC_U5,     0,  32,  32, QC_F16,   1, {0, 0, 0},       7,  24,
     {QC_ONE(SCALES, 0, 16), QC_ONE(OFFSETS, 2, 16), QC_FIELD(CODES, 4, 32, 1, 1, 4),
      QC_FIELD(CODES, 8, 32, 4, 16, 0)}},
    {"q8_0",   "q8_0", QC_S8,     0,  32,  32, QC_F16,   0, {0, 0, 0},       8,  34,
     {QC_ONE(SCALES, 0, 16), QC_FIELD(CODES, 2, 32, 8, 1, 0)}},
    {"q8_1",   NULL,   QC_S8,     0,  32,  32, QC_F16,   0, {0, 0, 0},       9,  36,
     {QC_ONE(SCALES, 0, 16), QC_ONE(REAL_SUM, 2, 16), QC_FIELD(CODES, 4, 32, 8, 1, 0)}},
    {"q2_K",   "q8_K", QC_U2,     0,  16, 256, QC_F16,   1, {0, 15, 0},     10,  84,
     {QC_FIELD(SUB_SCALES, 0, 16, 4, 16, 0), {QC_SUB_OFFSETS, 0, 16, 4, 16, 0, 0, 4},
      QC_FIELD(CODES, 16, 256, 2, 32, 0), QC_ONE(SCALES, 80, 16), QC_ONE(OFFSETS, 82, 16)}},
    {"q3_K",   "q8_K", QC_U3,     4,  16, 256, QC_F16,   0, {-32, 31, 32},  11, 110,
     {QC_FIELD(CODES, 0, 256, 1, 32, 2), QC_FIELD(CODES, 32, 256, 2, 32, 0),
      QC_FIELD(SUB_SCALES, 96, 16, 4, 8, 0), QC_FIELD(SUB_SCALES, 104, 16, 2, 4, 4), QC_ONE(SCALES, 108, 16)}},
    {"q4_K",   "q8_K", QC_U4,     0,  32, 256, QC_F16,   1, {0, 63, 0},     12, 144,
     {QC_SIX_BIT_PAIRS, QC_FIELD(CODES, 16, 256, 4, 32, 0)}},
    {"q5_K",   "q8_K", QC_U5,     0,  32, 256, QC_F16,   1, {0, 63, 0},     13, 176,
     {QC_SIX_BIT_PAIRS, QC_FIELD(CODES, 16, 256, 1, 32, 4), QC_FIELD(CODES, 48, 256, 4, 32, 0)}},
    {"q6_K",   "q8_K", QC_U6,    32,  16, 256, QC_F16,   0, {-128, 127, 0}, 14, 210,
     {QC_FIELD(CODES, 0, 256, 4, 64, 0), QC_FIELD(CODES, 128, 256, 2, 32, 4),
      QC_FIELD(SUB_SCALES, 192, 16, 8, 1, 0), QC_ONE(SCALES, 208, 16)}},
    {"q8_K",   NULL,   QC_S8,     0, 256, 256, QC_F32,   0, {0, 0, 0},      15, 292,
     {QC_ONE(SCALES, 0, 32), QC_FIELD(CODES, 4, 256, 8, 1, 0), QC_FIELD(CODE_SUMS, 260, 16, 16, 1, 0)}},
    {"iq4_nl", "q8_0", QC_IQ4_NL, 0,  32,  32, QC_F16,   0, {0, 0, 0},      20,  18,
     {QC_ONE(SCALES, 0, 16), QC_FIELD(CODES, 2, 32, 4, 16, 0)}},
    {"iq4_xs", "q8_K", QC_IQ4_NL, 0,  32, 256, QC_F16,   0, {-32, 31, 32},  23, 136,
     {QC_ONE(SCALES, 0, 16), QC_FIELD(SUB_SCALES, 2, 8, 2, 1, 4), QC_FIELD(SUB_SCALES, 4, 8, 4, 1, 0),
      QC_FIELD(CODES, 8, 256, 4, 16, 0)}},
    {"tq2_0",  "q8_K", QC_U2,     1, 256, 256, QC_F16,   0, {0, 0, 0},      35,  66,
     {QC_FIELD(CODES, 0, 256, 2, 32, 0), QC_ONE(SCALES, 64, 16)}},
    {"mxfp4",  "q8_0", QC_E2M1,   0,  32,  32, QC_E8M0,  0, {0, 0, 0},      39,  17,
     {QC_ONE(SCALES, 0, 8), QC_FIELD(CODES, 1, 32, 4, 16, 0)}},
    {"nvfp4",  "q8_0", QC_E2M1,   0,  16,  64, QC_UE4M3, 0, {0, 0, 0},      40,  36,
     {QC_FIELD(SCALES, 0, 4, 8, 1, 0), QC_FIELD(CODES, 4, 64, 4, 8, 0)}},
    {"q2_0",   "q8_0", QC_U2,     1,  64,  64, QC_F16,   0, {0, 0, 0},      42,  18,
     {QC_ONE(SCALES, 0, 16), QC_FIELD(CODES, 2, 64, 2, 1, 0)}},
    {"nf4",    "",     QC_NF4,    0,  64,  64, QC_F32,   0, {0, 0, 0},       0,   0, {QC_ONE(CODES, 0, 0)}},
    {"mxfp8_e4m3", "mxfp8_e4m3", QC_E4M3, 0, 32, 32, QC_E8M0, 0, {0, 0, 0},  0,   0, {QC_ONE(CODES, 0, 0)}},
    {"mxfp8_e5m2", "mxfp8_e5m2", QC_E5M2, 0, 32, 32, QC_E8M0, 0, {0, 0, 0},  0,   0, {QC_ONE(CODES, 0, 0)}}};
#undef QC_FIELD
#undef QC_ONE
#undef QC_SIX_BIT_PAIRS
  /* clang-format on */
  return index < sizeof all / sizeof *all ? &all[index] : NULL;
}

/* Returns NULL if `name` is NULL or is not an encoding's name. */
static inline const qc_encoding* qc_find_encoding(const char* name) {
  for (size_t i = 0; name && qc_encoding_at(i); ++i) {
    if (strcmp(qc_encoding_at(i)->name, name) == 0) return qc_encoding_at(i);
  }
  return NULL;
}

/* Returns the size of a packed row of `columns` elements. */
static inline size_t qc_row_bytes(const qc_encoding* encoding, int64_t columns) {
  return (size_t)(columns / encoding->superblock * encoding->bytes);
}

/* qc_parts holds the bits of each number of one superblock. */
typedef struct qc_parts {
  uint32_t of[QC_PARTS][QC_MAX_SUPERBLOCK];
} qc_parts;

/* Walks over the fields of one superblock. If `from` is NULL, this stores the parts in `to`.
 * Otherwise it reads them from `from`. Either target must start as zeros. */
static inline void qc_move_fields(const qc_encoding* encoding, qc_parts* parts, const uint8_t* from,
                                  uint8_t* to) {
  for (const qc_field* f = encoding->fields; f->bits > 0; ++f) {
    const int width = f->bits < 8 ? f->bits : 8;
    const uint32_t mask = (1U << width) - 1;
    for (int piece = 0, size = f->bits / width; piece < size; ++piece) {
      uint32_t* numbers = &parts->of[f->part][f->first];
      const int low = f->low_bit + 8 * piece;
      for (int i = 0, byte = f->byte + piece, shift = f->shift; i < f->count; i += f->run) {
        for (int j = 0; j < f->run && !from; ++j)
          to[byte + j] |= (uint8_t)((numbers[i + j] >> low & mask) << shift);
        for (int j = 0; j < f->run && from; ++j)
          numbers[i + j] |= ((uint32_t)from[byte + j] >> shift & mask) << low;
        shift = (shift + width) % 8;
        if (shift == 0) byte += f->run * size;
      }
    }
  }
}

/* Returns the bits of a scale or an offset that its type holds exactly. */
static inline uint32_t qc_scale_bits(int32_t dtype, float value) {
  uint32_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  if (dtype == QC_E8M0) return bits >> 23;
  /* An e4m3 is the upper bits of the f16 that is 256 times smaller. */
  if (dtype == QC_UE4M3) return (uint32_t)qc_float_to_half(QC_F16, fabsf(value) / 256) >> 7;
  return dtype == QC_F32 ? bits : qc_float_to_half(dtype, value);
}

/* Returns the integer that turns a superblock's scale or offset into a block's. */
static inline int32_t qc_sub_scale(float of_block, float of_superblock) {
  return of_superblock == 0 ? 0 : (int32_t)(of_block / of_superblock);
}

/* Packs one row of an FC's input, or one output channel of its weights, into qc_row_bytes() bytes.
 * The tensor must have this encoding, or else the same blocks and values that the encoding can
 * hold with one level of scales. */
static inline void qc_pack_row(const qc_encoding* e, const qc_tensor* tensor, int64_t row,
                               void* packed) {
  const int64_t count = qc_columns(tensor) / e->superblock;
  const int32_t blocks = e->superblock / e->block;
  memset(packed, 0, qc_row_bytes(e, qc_columns(tensor)));
  for (int64_t s = 0; s < count; ++s) {
    qc_parts parts;
    const int64_t super = row * count + s;
    const float* scale = tensor->scale + super * blocks;
    const float* offset = tensor->offset ? tensor->offset + super * blocks : NULL;
    const int64_t first = row * qc_row_stride(tensor) + s * e->superblock;
    const int32_t shift = e->zero_point - tensor->zero_point[super * blocks];
    int32_t total = 0;
    for (int32_t k = 0; k < e->superblock; k += 16) {
      int32_t sum = 0;
      for (int32_t i = k; i < k + 16; ++i) {
        const int32_t code = qc_code(tensor, first + i) + shift;
        parts.of[QC_CODES][i] = (uint32_t)code;
        sum += code;
      }
      parts.of[QC_CODE_SUMS][k / 16] = (uint32_t)sum;
      total += sum;
    }
    parts.of[QC_REAL_SUM][0] = qc_float_to_half(QC_F16, scale[0] * (float)total);
    for (int32_t b = 0; b < blocks; ++b) {
      const float own_offset = offset ? offset[b] : 0;
      const float stored_scale = e->sub.highest ? tensor->super_scale[super] : scale[b];
      const float stored_offset =
          e->sub.highest && offset ? tensor->super_offset[super] : own_offset;
      parts.of[QC_SCALES][b] = qc_scale_bits(e->scale_dtype, stored_scale);
      parts.of[QC_OFFSETS][b] = qc_scale_bits(e->scale_dtype, stored_offset);
      parts.of[QC_SUB_SCALES][b] = (uint32_t)(qc_sub_scale(scale[b], stored_scale) + e->sub.bias);
      parts.of[QC_SUB_OFFSETS][b] = (uint32_t)-qc_sub_scale(own_offset, stored_offset);
    }
    qc_move_fields(e, &parts, NULL, (uint8_t*)packed + s * e->bytes);
  }
}

/* Packs every row of an encoded tensor into a block from malloc(). Returns NULL if there is no
 * memory, or if the tensor has no encoding that ggml stores. */
static inline uint8_t* qc_pack_rows(const qc_tensor* tensor) {
  const qc_encoding* e = qc_find_encoding(tensor->encoding);
  if (!e || e->bytes == 0) return NULL;
  const size_t size = qc_row_bytes(e, qc_columns(tensor));
  const size_t rows = (size_t)qc_rows(tensor);
  uint8_t* packed = (uint8_t*)malloc(rows > 0 ? rows * size : 1);
  for (size_t row = 0; packed && row < rows; ++row)
    qc_pack_row(e, tensor, (int64_t)row, packed + row * size);
  return packed;
}

/* This is the type of ggml's dot products, such as ggml_vec_dot_q4_K_q8_K. */
typedef void (*qc_ggml_dot)(int n, float* result, size_t result_stride, const void* weights,
                            size_t weights_stride, const void* input, size_t input_stride,
                            int rows);

/* Runs an FC whose weights and input are both encoded, with one call of `dot` for each output. It
 * then adds the bias and applies the clamp. Returns a qc_status. */
static inline int32_t qc_run_ggml_dot(const qc_problem* problem, qc_ggml_dot dot) {
  const qc_tensor* x = problem->inputs[0];
  const qc_tensor* w = problem->weights;
  uint8_t* input = qc_pack_rows(x);
  uint8_t* weights = qc_pack_rows(w);
  const int32_t status = input && weights ? QC_OK : QC_ERROR;
  for (int64_t m = 0; status == QC_OK && m < qc_rows(x); ++m) {
    const size_t x_bytes = qc_row_bytes(qc_find_encoding(x->encoding), w->shape[1]);
    const size_t w_bytes = qc_row_bytes(qc_find_encoding(w->encoding), w->shape[1]);
    for (int64_t n = 0; n < w->shape[0]; ++n) {
      float sum = NAN;
      dot((int)w->shape[1], &sum, 0, weights + (size_t)n * w_bytes, 0, input + (size_t)m * x_bytes,
          0, 1);
      if (problem->bias) sum += (float)qc_load(problem->bias, n);
      qc_store_real(problem, m * qc_row_stride(problem->output) + n, sum);
    }
  }
  free(input);
  free(weights);
  return status;
}

/* NOLINTEND(modernize-use-nullptr) */

#endif
