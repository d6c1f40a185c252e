"""Shows each known bug of PyTorch's operators without weights. confirm_torch.py runs them."""

import torch
from torch.nn import functional

ops = torch.ops.quantized
Result = tuple[torch.Tensor, torch.Tensor]


def codes(
    values: list[int], shape: list[int], scale: float = 1.0, zero_point: int = 0
) -> torch.Tensor:
    tensor = torch.tensor(values, dtype=torch.uint8).reshape(shape)
    return torch._make_per_tensor_quantized_tensor(tensor, scale, zero_point)


def use_qnnpack(wanted: bool = True) -> None:
    torch.backends.quantized.engine = "qnnpack" if wanted else "x86"


def one_pixel(channels_last: bool) -> torch.Tensor:
    """Returns an image with the channels 0 and 9. The two forms differ only in their strides."""
    return codes([0, 9], [1, 2, 1, 1]).as_strided(
        [1, 2, 1, 1], [2, 1, 2, 2] if channels_last else [2, 1, 1, 1]
    )


def pool_one_pixel_layout(cured: bool) -> Result:
    y = functional.avg_pool2d(one_pixel(cured), 2, 1, 1, count_include_pad=False)
    return y, torch.tensor([0, 9]).reshape(1, 2, 1, 1)


def resize_one_pixel_layout(cured: bool) -> Result:
    y = functional.interpolate(one_pixel(cured), 2, mode="bilinear")
    return y, torch.tensor([0, 9]).reshape(1, 2, 1, 1)


def average_pool_ties(cured: bool) -> Result:
    """Each mean lies halfway between two codes. The channels-last result counts as right."""
    x = codes([0, 1, 0, 1], [1, 2, 1, 2], zero_point=2 if cured else 1)
    last = functional.avg_pool2d(x.contiguous(memory_format=torch.channels_last), [1, 2])
    return functional.avg_pool2d(x, [1, 2]), last.int_repr()


def nearest_3d_first_item_only(cured: bool) -> Result:
    x = codes(list(range(1, 9)), [8, 1, 1, 1, 1])
    return functional.interpolate(x, [1, 1, 2 if cured else 1]), x.int_repr()


def quantize_zero_point_overflow(cured: bool) -> Result:
    y = torch.quantize_per_tensor(torch.tensor([1e10]), 1.0, 127 if cured else 128, torch.quint8)
    return y, torch.tensor(255)


def mul_requantizer_overflow(cured: bool) -> Result:
    x = codes([255] * 64, [64])
    return ops.mul(x, x, 2.0 ** (-15 if cured else -16), 0), torch.tensor(255)


def qnnpack_add_small_ratio(cured: bool) -> Result:
    use_qnnpack()
    scale = 2.0 ** (-10 if cured else -11)
    return ops.add(codes([0], [1], scale), codes([1], [1], scale), 1.0, 0), torch.tensor(0)


def qnnpack_divisor_ignored(cured: bool) -> Result:
    use_qnnpack(not cured)
    y = functional.avg_pool2d(codes([10, 10], [1, 1, 1, 2]), [1, 2], divisor_override=1)
    return y, torch.tensor(20)


def qnnpack_padding_counted(cured: bool) -> Result:
    use_qnnpack(not cured)
    y = functional.avg_pool2d(codes([90], [1, 1, 1, 1]), 3, 1, 1, count_include_pad=False)
    return y, torch.tensor(90)


def qnnpack_max_pool_dilated_padding(cured: bool) -> Result:
    """The first window holds the padding and the second pixel, and the second the reverse."""
    use_qnnpack(not cured)
    return functional.max_pool1d(codes([0, 9], [1, 1, 2]), 2, 1, 1, 2), torch.tensor([9, 0])


def qnnpack_hardswish_empty_batch(cured: bool) -> Result:
    use_qnnpack()
    x = codes([0], [1, 1]) if cured else codes([], [0, 1])
    return ops.hardswish(x, 1.0, 0), torch.tensor(0)


def qnnpack_softmax_sum_overflow(cured: bool) -> Result:
    """Every result is just under half a step."""
    use_qnnpack()
    length = 515 if cured else 513
    return ops.softmax(codes([0] * length, [length]), 0, 1 / 256, 0), torch.tensor(0)
