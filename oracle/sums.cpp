#include "oracle/sums.h"

#include <Eigen/Core>
#include <algorithm>

#include "oracle/geometry.h"

namespace quantcheck {
namespace {

using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Result = Eigen::Map<Matrix>;

// Bounds the unrolled patches, which would otherwise be `taps` times the size of the input.
constexpr int64_t kTileElements = 1 << 17;

Matrix centered_weights(const Case& test, const Geometry& geometry) {
  using Integers = Eigen::Matrix<int32_t, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  Matrix weights = Eigen::Map<const Integers>(test.weights.data.data(), geometry.output_channels(),
                                              geometry.depth())
                       .cast<double>();
  for (int64_t c = 0; c < weights.rows(); ++c) {
    weights.row(c).array() -= test.weights.zero_point[test.parameter_index(c)];
  }
  return weights;
}

// A matrix product per channel would be all overhead, so this runs across the channels instead.
void add_depthwise(const Geometry& geometry, const Tensor& input, const Matrix& weights,
                   Result& result) {
  const Matrix by_tap = weights.transpose();
  Patches patches(geometry);
  for (int64_t row = 0; row < result.rows(); ++row) {
    int64_t tap = 0;
    for (const int64_t pixel : patches.sources(row)) {
      if (pixel != Patches::kPadding) {
        const Eigen::Map<const Eigen::Array<int32_t, 1, Eigen::Dynamic>> values(
            &input.data[pixel * geometry.groups], geometry.groups);
        result.row(row).array() +=
            (values - input.zero_point[0]).cast<double>() * by_tap.row(tap).array();
      }
      ++tap;
    }
  }
}

void multiply_patches(const Geometry& geometry, const Tensor& input, const Matrix& weights,
                      Result& result) {
  const int64_t depth = geometry.depth();
  const int64_t outputs = geometry.group_outputs;
  const int64_t tile_rows =
      std::clamp<int64_t>(kTileElements / (depth * geometry.groups), 1, result.rows());
  const int32_t zero_point = input.zero_point[0];
  Matrix tile(tile_rows, depth * geometry.groups);
  Patches patches(geometry);
  for (int64_t first = 0; first < result.rows(); first += tile_rows) {
    const int64_t rows = std::min(tile_rows, result.rows() - first);
    for (int64_t row = 0; row < rows; ++row) {
      const auto pixels = patches.sources(first + row);
      for (int64_t group = 0; group < geometry.groups; ++group) {
        patches.gather(pixels, input.data, group, zero_point, -zero_point,
                       &tile(row, group * depth));
      }
    }
    for (int64_t group = 0; group < geometry.groups; ++group) {
      result.block(first, group * outputs, rows, outputs).noalias() =
          tile.block(0, group * depth, rows, depth) *
          weights.middleRows(group * outputs, outputs).transpose();
    }
  }
}

}  // namespace

std::vector<double> sums_of_products(const Case& test, const Tensor& input) {
  const Geometry geometry = geometry_of(test, input);
  std::vector<double> sums(geometry.rows() * geometry.output_channels());
  if (sums.empty()) return sums;
  Result result(sums.data(), geometry.rows(), geometry.output_channels());
  const Matrix weights = centered_weights(test, geometry);
  if (geometry.group_inputs == 1 && geometry.group_outputs == 1) {
    add_depthwise(geometry, input, weights, result);
  } else {
    multiply_patches(geometry, input, weights, result);
  }
  return sums;
}

}  // namespace quantcheck
