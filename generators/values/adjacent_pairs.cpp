// This file repairs the overflows of adjacent products. overflow.cpp describes the problem.
//
// In every row of every call, x[k - 1] * w[k - 1] + x[k] * w[k] must fit int16. All rows share the
// weights, so the repair walks along the depth, and settles each weight for all rows at once:
//
//   for each group, and each k from 1 to depth - 1:
//     find the output channels whose w[k - 1] and w[k] could overflow with inputs of 255
//     load the columns x[k - 1] and x[k] of all rows
//     keep only the rows that could give the largest sum, which are called the rivals
//     in each of those channels, limit |w[k]| to the least room that a rival leaves beside w[k - 1]
//
// Looking at every row for every channel would cost as much as computing the layer. But the
// channels of a group share their columns, and the rivals are usually few, so most of the work is
// done once for each k.
//
// Invariants:
// - After step k, the weights up to k are final, and every pair among them fits in every row.
// - Each weight moves at most once, toward zero, by the least amount that suits every row.
// - The first weight of a channel never moves.
#include "generators/values/overflow.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "oracle/operator.h"
#include "oracle/operators/layer/saturation.h"
#include "oracle/vectorized.h"

namespace quantcheck {
namespace {

// Columns are processed in whole blocks of these sizes, so every buffer has a block to spare.
constexpr int64_t kBlock = 16;
constexpr int64_t kWideBlock = 64;

// A column holds the inputs that one weight is multiplied with, in every row of every call.
class Columns {
 public:
  explicit Columns(const Case& test) : channels_(test.input().shape.back()) {
    runs_.resize(geometry_of(test).taps());
    for (const Call& call : test.earlier_calls) add_call(test, call.input);
    add_call(test, test.input());
    planes_.resize(planes_.size() + kBlock);
  }

  int64_t rows() const { return rows_; }

  void load(int64_t tap, int64_t channel, uint8_t* column) const {
    for (const Run& run : runs_[tap]) {
      const uint8_t* source = &planes_[run.first + channel * run.plane_size];
      if (run.step == 1) {
        for (int64_t i = 0; i < run.length; i += kBlock)
          std::memcpy(column + i, source + i, kBlock);
      } else {
        for (int64_t i = 0; i < run.length; ++i) column[i] = source[i * run.step];
      }
      column += run.length;
    }
    std::memset(column, 0, kBlock);
  }

 private:
  // A Run is a sequence of rows whose operands are evenly spaced in a channel's plane.
  struct Run {
    int64_t first;
    int64_t plane_size;
    int64_t step;
    int64_t length;
  };

  // Each channel's plane ends with the value of the padding.
  void add_call(const Case& test, const Tensor& input) {
    const Geometry geometry = geometry_of(test, input);
    const int64_t pixels = geometry.batch * geometry.input_pixels();
    const int64_t start = std::ssize(planes_);
    const int32_t shift = input_shift(input.dtype);
    planes_.resize(start + channels_ * (pixels + 1),
                   static_cast<uint8_t>(input.zero_point[0] + shift));
    const int32_t* values = input.data.data();
    for (int64_t c = 0, channels = channels_; c < channels; ++c) {
      uint8_t* plane = &planes_[start + c * (pixels + 1)];
      for (int64_t p = 0; p < pixels; ++p)
        plane[p] = static_cast<uint8_t>(values[p * channels + c] + shift);
    }
    Patches patches(geometry);
    for (int64_t row = 0, rows = geometry.rows(); row < rows; ++row, ++rows_) {
      std::vector<Run>* runs = runs_.data();
      for (const int64_t pixel : patches.sources(row))
        extend(*runs++, start + (pixel < 0 ? pixels : pixel), pixels + 1, row == 0);
    }
  }

  static void extend(std::vector<Run>& runs, int64_t place, int64_t plane_size, bool new_call) {
    if (!new_call) {
      Run& last = runs.back();
      const int64_t distance = place - last.first;
      if (last.length == 1 && distance >= 0 && distance <= 4) last.step = distance;
      if (distance == last.length * last.step) {
        ++last.length;
        return;
      }
    }
    runs.push_back({place, plane_size, 1, 1});
  }

  int64_t channels_;
  int64_t rows_ = 0;
  std::vector<uint8_t> planes_;
  std::vector<std::vector<Run>> runs_;  // Each tap has its own list of runs.
};

// Rivals lists the pairs of inputs that may decide a repair. A pair cannot decide it if another
// pair is at least as large in both inputs.
struct Rivals {
  std::vector<float> first;
  std::vector<float> second;
  std::vector<uint8_t> marks;
  int64_t count = 0;
};

QUANTCHECK_VECTORIZED void find_rivals(const uint8_t* a, const uint8_t* b, int64_t rows,
                                       Rivals& rivals) {
  // Whole blocks need no scalar tail. The columns end in zeros, which are never marked.
  rows = (rows + kWideBlock - 1) & -kWideBlock;
  uint8_t best = 0;  // Some row has both operands at least this large.
  for (int64_t i = 0; i < rows; ++i) best = std::max(best, std::min(a[i], b[i]));
  uint8_t* __restrict marks = rivals.marks.data();
  for (int64_t i = 0; i < rows; ++i) marks[i] = std::max(a[i], b[i]) > best ? 1 : 0;
  float* first = rivals.first.data();
  float* second = rivals.second.data();
  // This pair stands for that row if the row is not marked, and is harmless otherwise.
  first[0] = second[0] = best;
  int64_t count = 1;
  for (int64_t start = 0; start < rows; start += kWideBlock) {
    // Packs eight words of eight marks into one word, so that the loop below ends only once for
    // each block.
    uint64_t words[8];
    std::memcpy(words, marks + start, sizeof words);
    uint64_t bits = 0;
    for (int word = 0; word < 8; ++word) bits |= words[word] << word;
    for (; bits != 0; bits &= bits - 1) {
      const int bit = std::countr_zero(bits);
      const int64_t i = start + bit % 8 * 8 + bit / 8;
      first[count] = a[i];
      second[count++] = b[i];
    }
  }
  std::fill_n(first + count, kBlock, 0.0F);
  std::fill_n(second + count, kBlock, 0.0F);
  rivals.count = count;
}

// Returns the largest magnitude of a weight that fits beside `partner` in every row. The quotients
// that matter are below 256 and at least 1/255 from the next integer, so float32 never rounds one
// up to that integer.
QUANTCHECK_VECTORIZED int32_t room_beside(const Rivals& rivals, float partner, float limit) {
  int32_t room = INT32_MAX;
  const float* first = rivals.first.data();
  const float* second = rivals.second.data();
  for (int64_t i = 0, count = (rivals.count + kBlock - 1) & -kBlock; i < count; ++i) {
    const float operand = second[i] > 0.25F ? second[i] : 0.25F;
    room = std::min(room, static_cast<int32_t>((limit - first[i] * partner) / operand));
  }
  return room;
}

// Inputs are not negative, so only two large weights of one sign can overflow.
bool may_overflow(const int16_t* pair) { return overflows_int16(UINT8_MAX * (pair[0] + pair[1])); }

}  // namespace

void repair_adjacent_pairs(const Case& test, std::vector<int16_t>& weights, int32_t granule) {
  bool at_risk = false;
  for (size_t i = 1; i < weights.size(); ++i) at_risk |= may_overflow(&weights[i - 1]);
  if (!at_risk) return;
  const Geometry g = geometry_of(test);
  const Columns columns(test);
  const size_t room = columns.rows() + kWideBlock + 1;
  std::vector<uint8_t> previous(room);
  std::vector<uint8_t> current(room);
  Rivals rivals{std::vector<float>(room), std::vector<float>(room), std::vector<uint8_t>(room)};
  std::vector<int16_t*> pairs(g.group_outputs);
  const int64_t depth = g.depth();
  for (int64_t group = 0; group < g.groups; ++group) {
    const auto load = [&](int64_t k, std::vector<uint8_t>& column) {
      columns.load(k / g.group_inputs, group * g.group_inputs + k % g.group_inputs, column.data());
    };
    int64_t loaded = -1;
    for (int64_t k = 1; k < depth; ++k) {
      size_t count = 0;
      for (int64_t output = 0; output < g.group_outputs; ++output) {
        pairs[count] = &weights[(group * g.group_outputs + output) * depth + k - 1];
        count += may_overflow(pairs[count]) ? 1 : 0;
      }
      if (count == 0) continue;
      previous.swap(current);
      if (loaded != k - 1) load(k - 1, previous);
      load(loaded = k, current);
      find_rivals(previous.data(), current.data(), columns.rows(), rivals);
      for (int16_t* pair : std::span(pairs).first(count)) {
        const int32_t sign = pair[1] > 0 ? 1 : -1;
        const int32_t most = room_beside(rivals, static_cast<float>(sign * pair[0]),
                                         sign > 0 ? INT16_MAX : -INT16_MIN);
        pair[1] = static_cast<int16_t>(sign * std::min(sign * pair[1], most & -granule));
      }
    }
  }
}

}  // namespace quantcheck
