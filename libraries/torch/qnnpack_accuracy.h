// Says how QNNPACK is less exact by design. The adapter declares it, and a script allows for it.
#pragma once

namespace quantcheck {

// An add has two multipliers with one shift, which brings the larger to between 2^21 and 2^22. A
// softmax looks up exponentials of at most 23 bits, and scales them so that their sum fits 32 bits.
// The conditions leave out the cases that the engine passes on to ATen.
inline constexpr const char* kQnnpackAccuracy =
    "multiplier_bits = 22 if op == add and input_type == u8 and broadcast == none; "
    "exponential_bits = 23 if op == softmax and input_type == u8 and output_scale * 256 == 1 and "
    "output_zero_point == 0; "
    "intermediate_bits = 32 if op == softmax and input_type == u8 and output_scale * 256 == 1 and "
    "output_zero_point == 0";

}  // namespace quantcheck
