// Planted bugs that touch the wrong memory, or that do not return.
#include <csignal>
#include <cstdlib>
#include <thread>

#include "kernels/planted/fault.h"

namespace quantcheck::kernels::planted {

Faults memory_faults() {
  return {
      {.name = "memory/reads-past-the-input-tail",
       .when =
           [](const Call& c) {
             return c.layer.rows() > 0 && c.layer.inputs() > 16 && c.layer.inputs() % 16 == 15;
           },
       .edit = [](Call& c) { read_past(c.input_tensor()); }},
      {.name = "memory/reads-before-the-input",
       .when =
           [](const Call& c) {
             return c.layer.rows() > 0 && c.has_kernel(3, 3) && c.layer.inputs() == 3 &&
                    c.layer.is_padded();
           },
       .edit = [](Call& c) { read_byte(c.input_tensor().data, -1); }},
      {.name = "memory/reads-past-the-bias",
       .when =
           [](const Call& c) {
             return c.problem.bias != nullptr && c.layer.is_depthwise() && c.layer.groups > 8 &&
                    c.layer.groups % 4 != 0;
           },
       .edit = [](Call& c) { read_past(*c.problem.bias); }},
      {.name = "memory/reads-past-the-scales",
       .when =
           [](const Call& c) {
             return c.is(QC_FULLY_CONNECTED) && c.is_per_channel() && c.layer.outputs() % 8 == 7;
           },
       .edit = [](Call& c) { read_byte(c.problem.weights->scale, 4 * c.layer.outputs()); }},
      {.name = "memory/writes-past-the-output",
       .when = [](const Call& c) { return c.layer.rows() % 4 == 3 && c.layer.outputs() % 8 == 5; },
       .edit =
           [](Call& c) { write_byte(c.problem.output->data, byte_count(*c.problem.output) + 2); }},
      {.name = "memory/scratch-too-small",
       .when =
           [](const Call& c) {
             return c.is(QC_CONV) && c.layer.rank == 2 && c.layer.h().in == 1 &&
                    c.layer.w().pad_end > c.layer.w().pad_begin + 1;
           },
       .edit = [](Call& c) { write_byte(c.problem.output->data, -3); }},
      {.name = "memory/overruns-its-heap",
       .when =
           [](const Call& c) {
             return c.is(QC_CONV) && c.layer.inputs() % 4 == 1 && c.layer.w().stride == 3;
           },
       .edit =
           [](Call& c) {
             std::vector<char> pixel(c.layer.inputs());
             write_byte(pixel.data(), c.layer.inputs() + 2);
           }},
      {.name = "memory/pads-the-input-in-place",
       .when =
           [](const Call& c) {
             return c.layer.batch > 1 && c.layer.is_padded() && c.layer.rank == 1 && c.is_signed();
           },
       .edit = [](Call& c) { write_byte(c.input_tensor().data, 0); }},
      {.name = "abort/aligned-load",
       .when =
           [](const Call& c) {
             return c.layer.rows() > 0 && c.layer.inputs() % 32 == 0 && c.layer.taps() == 1;
           },
       .edit =
           [](Call& c) {
             if (reinterpret_cast<uintptr_t>(c.input_tensor().data) % 16 != 0) std::raise(SIGSEGV);
           }},
      {.name = "abort/divides-by-an-empty-batch",
       .when = [](const Call& c) { return c.layer.batch == 0 && c.problem.threads > 1; },
       .edit = [](Call&) { std::raise(SIGFPE); }},
      {.name = "abort/asserts-on-a-large-kernel",
       .when = [](const Call& c) { return c.layer.w().kernel > 14; },
       .edit = [](Call&) { std::abort(); }},
      {.name = "abort/rejects-valid-output-padding",
       .when =
           [](const Call& c) { return c.layer.w().output_padding >= 2 && c.layer.is_dilated(); },
       .edit = [](Call&) { throw std::runtime_error("invalid output padding"); }},
      {.name = "abort/hangs-on-idle-threads",
       .when =
           [](const Call& c) {
             return c.is(QC_CONV) && c.problem.threads >= 4 && c.layer.rows() == 1;
           },
       .edit = [](Call&) { std::this_thread::sleep_for(std::chrono::hours(1)); }},
  };
}

}  // namespace quantcheck::kernels::planted
