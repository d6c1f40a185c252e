"""Shows each known bug of PyTorch with PyTorch alone. libraries/confirmation.py runs each one."""

import ctypes
import mmap
import os
import warnings

from confirmation import confirm

os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"
os.environ["ATEN_CPU_CAPABILITY"] = "avx2"
warnings.simplefilter("ignore")

import confirm_torch_operators  # noqa: E402 (it imports PyTorch)
import torch  # noqa: E402 (the caps above are read as it loads)

ops = torch.ops.quantized
Result = tuple[torch.Tensor, torch.Tensor]


def quantized(values: torch.Tensor, dtype: torch.dtype, zero_point: int = 0) -> torch.Tensor:
    return torch._make_per_tensor_quantized_tensor(values.to(dtype), 1.0, zero_point)


def full(shape: list[int], value: int, dtype: torch.dtype, zero_point: int = 0) -> torch.Tensor:
    return quantized(torch.full(shape, value), dtype, zero_point)


def qnnpack_stale_output_scale(cured: bool) -> Result:
    torch.backends.quantized.engine = "qnnpack"
    packed = ops.linear_prepack(full([1, 1], 1, torch.int8), None)
    x = full([1, 1], 10, torch.uint8)
    ops.linear(x, packed, 2.0 if cured else 1.0, 0)
    return ops.linear(x, packed, 2.0, 0), torch.tensor(5)


def qnnpack_stale_padding(cured: bool) -> Result:
    torch.backends.quantized.engine = "qnnpack"
    packed = ops.conv1d_prepack(full([1, 1, 3], 1, torch.int8), None, [1], [1], [1], 1)
    ops.conv1d(full([1, 1, 1], 7, torch.uint8, 0 if cured else 9), packed, 1.0, 0)
    return ops.conv1d(full([1, 1, 1], 7, torch.uint8), packed, 1.0, 0), torch.tensor(7)


def qnnpack_requantizer_overflow(cured: bool) -> Result:
    torch.backends.quantized.engine = "qnnpack"
    packed = ops.linear_prepack(full([1, 1], 127, torch.int8), None)
    scale = 2.0 ** (-10 if cured else -17)
    return ops.linear(full([1, 1], 255, torch.uint8), packed, scale, 0), torch.tensor(255)


def cat_s32_through_float(cured: bool) -> Result:
    value = 1001 if cured else 2**24 + 1
    return ops.cat([full([1], value, torch.int32)], 0, 1.0, 0), torch.tensor(value)


def cat_requantizer_overflow(cured: bool) -> Result:
    scale = 2.0 ** (-10 if cured else -24)
    return ops.cat([full([1], 129, torch.uint8)], 0, scale, 128), torch.tensor(255)


def onednn_transposed_channels(cured: bool) -> Result:
    torch.backends.quantized.engine = "onednn"
    weights = torch.arange(4 * (4 if cured else 2)).reshape(4, -1, 1)
    x = torch.tensor([1, 0, 0, 0]).reshape(1, 4, 1)
    packed = ops.conv_transpose1d_prepack(
        quantized(weights, torch.int8), None, [1], [0], [0], [1], 1
    )
    return ops.conv_transpose1d(quantized(x, torch.uint8), packed, 1.0, 0), weights[:1]


def onednn_strided_1x1_over_read(cured: bool) -> Result:
    torch.backends.quantized.engine = "onednn"
    channels = 8 if cured else 1
    pages = mmap.mmap(-1, 2 * mmap.PAGESIZE)
    guard = ctypes.addressof(ctypes.c_char.from_buffer(pages)) + mmap.PAGESIZE
    ctypes.CDLL(None).mprotect(ctypes.c_void_p(guard), mmap.PAGESIZE, 0)
    size = 2 * channels
    zeros = torch.frombuffer(pages, dtype=torch.uint8, count=size, offset=mmap.PAGESIZE - size)
    x = full([0], 0, torch.uint8)
    x.set_(zeros.untyped_storage(), 0, [1, channels, 1, 2], [size, 1, size, channels])
    weights = full([1, channels, 1, 1], 1, torch.int8)
    packed = ops.conv2d_prepack(weights, None, [1, 2], [0, 0], [1, 1], 1)
    return ops.conv2d(x, packed, 1.0, 0), torch.tensor(0)


def onednn_empty_batch_shape(cured: bool) -> Result:
    torch.backends.quantized.engine = "onednn"
    packed = ops.linear_prepack(full([1, 1], 1, torch.int8), None)
    y = ops.linear(full([1 if cured else 0, 1, 1], 0, torch.uint8), packed, 1.0, 0)
    return torch.tensor(y.dim()), torch.tensor(3)


def use_onednn_on_avx512(threads: int) -> None:
    os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX512_CORE"  # oneDNN reads it when first used.
    torch.backends.quantized.engine = "onednn"
    torch.set_num_threads(threads)


def onednn_block_in_padding(cured: bool) -> Result:
    use_onednn_on_avx512(threads=1)
    weights = full([1, 1, 1], 1, torch.int8)
    packed = ops.conv1d_prepack(weights, None, [2], [1], [1 if cured else 2], 1)
    return ops.conv1d(full([1, 1, 1], 7, torch.uint8), packed, 1.0, 0), torch.tensor(0)


def onednn_grouped_threads(cured: bool) -> Result:
    use_onednn_on_avx512(threads=1 if cured else 3)
    packed = ops.conv1d_prepack(full([66, 1, 1], 1, torch.int8), None, [1], [0], [1], 2)
    return ops.conv1d(full([1, 2, 1], 1, torch.uint8, 1), packed, 1.0, 0), torch.tensor(0)


def onednn_one_patch(cured: bool) -> Result:
    use_onednn_on_avx512(threads=1)
    stride = 1 if cured else 16
    packed = ops.conv1d_prepack(full([1, 8, 16], 1, torch.int8), None, [stride], [0], [1], 1)
    return ops.conv1d(full([1, 8, 16], 1, torch.uint8), packed, 1.0, 0), torch.tensor(128)


def onednn_stride_over_kernel(cured: bool) -> Result:
    use_onednn_on_avx512(threads=1)
    weights = full([1, 64, 1, 16], 1, torch.int8)
    packed = ops.conv2d_prepack(weights, None, [1 if cured else 3, 16], [0, 0], [1, 1], 1)
    return ops.conv2d(full([1, 64, 40, 16], 1, torch.uint8), packed, 8.0, 0), torch.tensor(128)


def int8_product(x: torch.Tensor) -> torch.Tensor:
    """The sum of each row, four times. Whatever lies past the weights is 1 too."""
    depth = x.shape[1]
    weights = torch.ones(8, depth, dtype=torch.int8)[:4]
    return torch._weight_int8pack_mm(x, weights, torch.ones(4, dtype=x.dtype))


def int8_bf16_depth_tail(cured: bool) -> Result:
    depth = 8 if cured else 7
    return int8_product(torch.ones(2, depth, dtype=torch.bfloat16)[:1]), torch.tensor(depth)


def int8_bf16_unaligned_rows(cured: bool) -> Result:
    x = torch.ones(4, 16 if cured else 9, dtype=torch.bfloat16)[:, :8]
    return int8_product(x), torch.tensor(8)


def dynamic_int4_product(x: torch.Tensor, first: int, second: int) -> torch.Tensor:
    nibbles = torch.tensor([[first + 8 | (second + 8) << 4]], dtype=torch.uint8)
    packed = torch._dyn_quant_pack_4bit_weight(nibbles, torch.ones(1), None, 2, 2, 1)
    return torch._dyn_quant_matmul_4bit(x, packed, 2, 2, 1)


def dynamic_int4_ignores_strides(cured: bool) -> Result:
    x = torch.tensor([[0.0, 0, 0], [0, 255, 0]])[:, :2]
    return dynamic_int4_product(x.contiguous() if cured else x, 0, 1), torch.tensor([[0], [255]])


def dynamic_int4_truncates_bf16(cured: bool) -> Result:
    """The sum is 515, between the bfloat16 values 512 and 516."""
    x = torch.tensor([[1, 255]], dtype=torch.float32 if cured else torch.bfloat16)
    return dynamic_int4_product(x, 5, 2).bfloat16(), torch.tensor(516)


def dynamic_onednn_empty_batch_shape(cured: bool) -> Result:
    torch.backends.quantized.engine = "onednn"
    packed = ops.linear_prepack(full([1, 1], 1, torch.int8), None)
    y = ops.linear_dynamic(torch.zeros(1 if cured else 0, 1, 1), packed)
    return torch.tensor(y.dim()), torch.tensor(3)


if __name__ == "__main__":
    confirm(vars(confirm_torch_operators) | globals())
