// Built against 2.6 as confirm_onednn, and against 3.13 as confirm_onednn3.
#include <omp.h>

#include <oneapi/dnnl/dnnl.hpp>

#include "confirm.h"

namespace {

using confirm::Axis;
using confirm::Problem;
using dnnl::memory;
using Tag = memory::format_tag;
using Type = memory::data_type;

template <class Primitive, class... Arguments>
dnnl::primitive_desc choose(const dnnl::engine& engine, const dnnl::primitive_attr& attributes,
                            Arguments... arguments) {
#if DNNL_VERSION_MAJOR >= 3
  return typename Primitive::primitive_desc(engine, dnnl::prop_kind::forward_inference,
                                            arguments..., attributes);
#else
  return typename Primitive::primitive_desc({dnnl::prop_kind::forward_inference, arguments...},
                                            attributes, engine);
#endif
}

memory::dims dims_of(const Problem& p, memory::dims dims,
                     const std::function<int(const Axis&)>& extent) {
  for (const Axis& axis : p.axes) dims.push_back(extent(axis));
  return dims;
}

void multiply(const Problem& p, const confirm::Buffers& b, dnnl::stream& stream) {
  const dnnl::engine engine = stream.get_engine();
  const Type type = p.is_signed ? Type::s8 : Type::u8;
  const memory::desc source({p.batch, p.inputs}, type, Tag::ab);
  const memory::desc weights({p.inputs, p.outputs}, Type::s8, Tag::ba);
  const memory::desc result({p.batch, p.outputs}, type, Tag::ab);
#if DNNL_VERSION_MAJOR >= 3
  const dnnl::matmul::primitive_desc description(engine, source, weights, result);
#else
  const dnnl::matmul::primitive_desc description({source, weights, result}, engine);
#endif
  dnnl::matmul(description)
      .execute(stream, {{DNNL_ARG_SRC, {source, engine, b.input}},
                        {DNNL_ARG_WEIGHTS, {weights, engine, b.weights}},
                        {DNNL_ARG_DST, {result, engine, b.output}}});
  stream.wait();
}

confirm::Buffers compute(const Problem& p) {
  using enum dnnl::cpu_isa;
  dnnl::set_max_cpu_isa(std::map<std::string, dnnl::cpu_isa>{
      {"avx2", avx2}, {"avx512", avx512_core}, {"avx512-vnni", avx512_core_vnni}}
                            .at(p.isa));
  omp_set_num_threads(p.threads);
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  dnnl::stream stream(engine);
  const confirm::Buffers b(p);
  if (p.as_matmul) {
    multiply(p, b, stream);
    return b;
  }
  const std::array plain{Tag::ab, Tag::abc, Tag::abcd, Tag::abcde, Tag::abcdef};
  const size_t rank = p.axes.size();
  const Tag layout =
      p.channels_first ? plain[rank] : std::array{Tag::nc, Tag::nwc, Tag::nhwc, Tag::ndhwc}[rank];
  const Type type = p.is_signed ? Type::s8 : Type::u8;
  const memory::desc source(dims_of(p, {p.batch, p.groups * p.inputs}, &Axis::size), type, layout);
  const memory::desc result(
      dims_of(p, {p.batch, p.channels()}, [&](const Axis& a) { return p.output_size(a); }),
      p.wide_output ? Type::s32 : type, layout);
  const memory::dims filter = dims_of(p,
                                      p.groups > 1 ? memory::dims{p.groups, p.outputs, p.inputs}
                                                   : memory::dims{p.outputs, p.inputs},
                                      &Axis::kernel);
  const memory::desc any_weights(filter, Type::s8, Tag::any);
  const memory::desc bias =
      p.bias != 0 ? memory::desc({p.channels()}, Type::s32, Tag::x) : memory::desc();

  std::unordered_map<int, memory> arguments{{DNNL_ARG_SRC, {source, engine, b.input}},
                                            {DNNL_ARG_DST, {result, engine, b.output}}};
  if (p.bias != 0) arguments[DNNL_ARG_BIAS] = {bias, engine, b.bias};
  dnnl::primitive_attr attributes;
  for (const auto& [argument, zero] :
       {std::pair{DNNL_ARG_SRC, p.x_zero}, {DNNL_ARG_DST, p.y_zero}}) {
    if (zero == 0) continue;
#if DNNL_VERSION_MAJOR >= 3
    attributes.set_zero_points_mask(argument, 0);
#else
    attributes.set_zero_points(argument, 0, {DNNL_RUNTIME_S32_VAL});
#endif
    arguments[DNNL_ARG_ATTR_ZERO_POINTS | argument] = {
        {{1}, Type::s32, Tag::x}, engine, confirm::guarded<int32_t>(1, zero, 64)};
  }

  const auto describe_conv = [&]<class Primitive>(dnnl::algorithm algorithm) {
    return choose<Primitive>(
        engine, attributes, algorithm, source, any_weights, bias, result,
        dims_of(p, {}, &Axis::stride), dims_of(p, {}, [](const Axis& a) { return a.dilation - 1; }),
        dims_of(p, {}, &Axis::pad_begin),
        dims_of(p, {}, [](const Axis& a) { return a.pad_end - a.output_padding; }));
  };
  const dnnl::primitive_desc description =
      rank == 0 ? choose<dnnl::inner_product_forward>(engine, attributes, source, any_weights, bias,
                                                      result)
      : p.transposed ? describe_conv.operator()<dnnl::deconvolution_forward>(
                           dnnl::algorithm::deconvolution_direct)
                     : describe_conv.operator()<dnnl::convolution_forward>(
                           dnnl::algorithm::convolution_direct);
  // The weights' channels are last, as the adapter has them; with one value throughout, that
  // changes only which reorder runs.
  const Tag order = p.groups > 1 ? std::array{Tag::abc, Tag::abdc, Tag::abdec, Tag::abdefc}[rank]
                                 : std::array{Tag::ab, Tag::acb, Tag::acdb, Tag::acdeb}[rank];
  memory given({filter, Type::s8, order}, engine, b.weights);
  memory& packed = arguments[DNNL_ARG_WEIGHTS] = {description.weights_desc(0), engine};
  dnnl::reorder(given, packed).execute(stream, given, packed);
  for (int i = 0; p.races && i < p.input_count(); ++i) {
    if (i / p.inputs % 2 == 1) b.input[i] = 0;
  }
  const dnnl::primitive primitive(description);
  for (int left = p.races ? 20'000 : 1; left > 0; --left) {
    primitive.execute(stream, arguments);
    stream.wait();
    if (p.races &&
        std::count(b.output, b.output + p.output_count(), p.expected(0)) != p.output_count())
      break;
  }
  return b;
}

std::map<std::string, confirm::Fault> faults() {
  const auto no_zero_point = [](Problem& p) { p.x_zero = 0; };
  return {
      {"s32-through-float",
       {{.isa = "avx2", .bias = (1 << 24) + 1, .wide_output = true},
        [](Problem& p) { p.bias = 1; }}},
      {"deconv-empty-batch",
       {{.isa = "avx2", .axes = {{}}, .transposed = true, .batch = 0},
        [](Problem& p) { p.batch = 1; }}},
      {"v2-matmul-empty-batch",
       {{.isa = "avx2", .as_matmul = true, .batch = 0}, [](Problem& p) { p.batch = 1; }}},
      {"strided-1x1-over-read",
       {{.isa = "avx2", .axes = {{2, 1, 2}}}, [](Problem& p) { p.inputs = 8; }}},
      {"deconv-compensation-in-float",
       {{.isa = "avx2",
         .axes = {{1, 2, 2, 0, 0, 0, 2}},
         .transposed = true,
         .inputs = 1801,
         .x = 195,
         .x_zero = 195,
         .w = 63,
         .y_zero = 9},
        [](Problem& p) { p.inputs = 101; }}},
      {"deconv-rows-without-taps",
       {{.isa = "avx2",
         .axes = {{2, 1, 3}, {}},
         .transposed = true,
         .x_zero = 1,
         .wide_output = true},
        [](Problem& p) { p.axes[0].kernel = 3; }}},
      {"deconv-output-padding-over-read",
       {{.isa = "avx2",
         .axes = {{2, 2, 2, 1, 0, 1}},
         .transposed = true,
         .outputs = 17,
         .is_signed = true},
        [](Problem& p) { p.axes[0].output_padding = 0; }}},
      {"v2-depthwise-8-taps",
       {{.isa = "avx2", .axes = {{2, 2}, {4, 4}}, .groups = 8, .x_zero = 1}, no_zero_point}},
      {"v2-gemm-compensation",
       {{.isa = "avx512", .axes = {{4, 4}, {4, 4}, {4, 4}}, .groups = 17, .x_zero = 1},
        no_zero_point}},
      {"v2-signed-depthwise-zero-point",
       {{.isa = "avx2",
         .axes = {{3}},
         .groups = 17,
         .is_signed = true,
         .x = 5,
         .x_zero = 1,
         .wide_output = true},
        no_zero_point}},
      {"signed-gemv-saturates",
       {{.isa = "avx512",
         .batch = 2,
         .inputs = 2,
         .is_signed = true,
         .x = 127,
         .w = 62,  // Inside the range that oneDNN advises, [-64, 63].
         .wide_output = true},
        [](Problem& p) { p.outputs = 2; }}},
      {"1x1-five-pixels",
       {{.isa = "avx512", .axes = {{5}}, .outputs = 65}, [](Problem& p) { p.axes[0].size = 6; }}},
      {"v2-brgconv-over-read",
       {{.isa = "avx512-vnni", .axes = {{5, 5}, {3, 3}}, .inputs = 8193},
        [](Problem& p) { p.inputs = 8192; }}},
      {"v2-brgconv-tail-kernel",
       {{.isa = "avx512-vnni", .axes = {{448, 16, 16}}, .inputs = 191},
        [](Problem& p) { p.inputs = 192; }}},
      {"v2-brgconv-padded-over-read",
       {{.isa = "avx512-vnni", .axes = {{7, 9, 1, 4, 4}}, .outputs = 64},
        [](Problem& p) { p.axes[0].pad_end = 3; }}},
      {"v2-brgconv-blocked-compensation",
       {{.isa = "avx512-vnni",
         .axes = {{6, 6, 1, 3, 3}, {41}},
         .inputs = 6656,
         .outputs = 64,
         .x_zero = 1,
         .wide_output = true},
        no_zero_point}},
      {"v2-brgconv-row-in-padding",
       {{.isa = "avx512-vnni", .axes = {{1, 1, 1, 0, 255}, {64}}, .inputs = 256, .x_zero = 1},
        [](Problem& p) { p.wide_output = true; }}},
      {"signed-1x1-one-channel",
       {{.isa = "avx512", .axes = {{2}}, .channels_first = true, .is_signed = true, .x_zero = 1},
        no_zero_point}},
      {"strided-1x1-race",
       {{.isa = "avx2",
         .axes = {{6, 1, 2}},
         .inputs = 40,
         .outputs = 96,
         .threads = 3,
         .races = true},
        [](Problem& p) { p.inputs = 48; }}},
      {"one-pixel-nchw-under-read",
       {{.isa = "avx2",
         .axes = {{1, 1, 1, 4}},
         .channels_first = true,
         .inputs = 2,
         .x = 3,
         .y_zero = 128,
         .threads = 2},
        [](Problem& p) { p.threads = 1; }}},
      {"1x1-compensation-in-float",
       {{.isa = "avx2",
         .axes = {{}},
         .inputs = 1301,
         .x = 213,
         .x_zero = 170,
         .w = 63,
         .wide_output = true},
        [](Problem& p) { p.inputs = 101; }}},
      {"gemm-ignores-nchw",
       {{.isa = "avx512-vnni",
         .axes = {{2}},
         .channels_first = true,
         .outputs = 2,
         .x = 2,
         .x_zero = 1},
        [](Problem& p) { p.channels_first = false; }}},
      {"brgconv-one-channel",
       {{.isa = "avx512-vnni",
         .axes = {{3, 3}, {3, 3}},
         .outputs = 33,
         .is_signed = true,
         .x_zero = 1},
        [](Problem& p) { p.inputs = 4; }}},
      {"brgconv-window-in-padding",
       {{.isa = "avx512-vnni",
         .axes = {{1, 1, 1, 0, 1}, {1, 2, 1, 1, 1, 0, 2}},
         .x_zero = 1,
         .y_zero = 1},
        no_zero_point}},
      {"strided-deconv-compensation",
       {{.isa = "avx512-vnni", .axes = {{1, 3, 2}}, .transposed = true, .is_signed = true},
        [](Problem& p) { p.is_signed = false; }}},
      {"grouped-1x1-zero-point",
       {{.isa = "avx512",
         .axes = {{2}},
         .groups = 2,
         .inputs = 4,
         .outputs = 4,
         .is_signed = true,
         .x_zero = 1},
        [](Problem& p) { p.groups = 1; }}},
      {"depthwise-over-read",
       {{.isa = "avx512-vnni", .axes = {{1, 1, 1, 0, 1}, {}}, .groups = 16, .is_signed = true},
        [](Problem& p) { p.axes[0].pad_end = 0; }}},
      {"split-row-over-read",
       {{.isa = "avx2", .axes = {{14, 1, 1, 4, 9}}, .y_zero = 1, .threads = 2},
        [](Problem& p) { p.threads = 1; }}},
      {"brgconv-strided-stray-write",
       {{.isa = "avx512", .axes = {{33, 7, 20, 3, 0, 0, 2}}, .is_signed = true},
        [](Problem& p) { p.axes[0].size = 32; }}},
      {"depthwise-wide-kernel-hangs",
       {{.isa = "avx512-vnni",
         .axes = {{}, {42, 14}},
         .groups = 2,
         .is_signed = true,
         .x = 2,
         .x_zero = 1,
         .spins = true},
        [](Problem& p) { p.axes[1].size = 41; }}},
  };
}

}  // namespace

int main(int argc, char** argv) { return confirm::run(argc, argv, faults(), compute); }
