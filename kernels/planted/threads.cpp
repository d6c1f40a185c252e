// An FC that shares its rows among threads, each of which copies a row to scratch memory first.
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <thread>

#include "kernels/planted/fault.h"

namespace quantcheck::kernels::planted {
namespace {

constexpr int64_t kVector = 16;

using Copy = void (*)(uint8_t* to, const uint8_t* from, int64_t size);

void copy_plainly(uint8_t* to, const uint8_t* from, int64_t size) { std::memcpy(to, from, size); }

struct Threading {
  const char* name;
  // Returns the start of a thread's scratch memory, in rows.
  int64_t (*slot)(const Layer&, int64_t thread) = [](const Layer&, int64_t t) { return t; };
  Copy load = copy_plainly;
  // If this is set, a row of outputs is computed elsewhere and then copied with it.
  Copy deliver = nullptr;
};

void copy_whole_vectors(uint8_t* to, const uint8_t* from, int64_t size) {
  std::memcpy(to, from, size);
  if (size > kVector) std::memset(to + size, 0, -size & (kVector - 1));
}

// A thread pool may block signals like this, so that they go to the main thread.
void copy_with_signals_blocked(uint8_t* to, const uint8_t* from, int64_t size) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  std::memcpy(to, from, size);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

// Like a driver, this has the system touch the buffer, and expects that to succeed.
void copy_through_a_pipe(uint8_t* to, const uint8_t* from, int64_t size) {
  constexpr int64_t kPiece = 4096;
  int ends[2];
  if (pipe(ends) != 0) std::abort();
  for (int64_t done = 0; done < size; done += kPiece) {
    const ssize_t count = write(ends[1], from + done, std::min(kPiece, size - done));
    if (count <= 0 || read(ends[0], to + done, count) != count) break;
  }
  close(ends[0]);
  close(ends[1]);
}

// Unpacks every operand but the input, which only the threads may touch.
Operands operands_without_input(qc_problem problem) {
  std::vector<uint8_t> zeros(byte_count(*problem.inputs[0]));
  qc_tensor input = *problem.inputs[0];
  input.data = zeros.data();
  const qc_tensor* inputs = &input;
  problem.inputs = &inputs;
  return {problem, QC_ROUND_F32_HALF_EVEN};
}

void run_on_threads(const Threading& threading, const qc_problem& problem) {
  const Operands operands = operands_without_input(problem);
  const Layer& layer = operands.layer;
  const int64_t depth = layer.depth();
  const auto* input = static_cast<const uint8_t*>(problem.inputs[0]->data);
  const int64_t crew = std::min<int64_t>({problem.threads, layer.rows(), 3});
  std::vector<uint8_t> scratch(problem.threads * depth + kVector);
  auto* output = static_cast<uint8_t*>(problem.output->data);
  std::vector<uint8_t> results(byte_count(*problem.output));
  const int64_t row_bytes = std::ssize(results) / std::max<int64_t>(layer.rows(), 1);
  qc_tensor target = *problem.output;
  if (threading.deliver != nullptr) target.data = results.data();
  const auto work = [&](int64_t thread) {
    uint8_t* own = &scratch[threading.slot(layer, thread) * depth];
    for (int64_t row = thread; row < layer.rows(); row += crew) {
      threading.load(own, input + row * depth, depth);
      for (int64_t channel = 0; channel < layer.outputs(); ++channel) {
        const std::vector<int16_t> patch(own, own + depth);
        store(target, layer.output_offset(row, channel),
              operands.result(operands.accumulate(patch, channel), channel));
      }
      if (threading.deliver != nullptr)
        threading.deliver(output + row * row_bytes, &results[row * row_bytes], row_bytes);
    }
  };
  std::vector<std::jthread> threads;
  for (int64_t thread = 1; thread < crew; ++thread) threads.emplace_back(work, thread);
  work(0);
}

const char* select_few_rows(const qc_problem& p) {
  const bool is_u8_fc = p.op == QC_FULLY_CONNECTED && p.inputs[0]->dtype == QC_U8;
  return is_u8_fc && Layer(p).rows() <= 32 ? "rows" : "";
}

// Only a small layer has the bug, so that the threads seldom overlap unless the worker makes them.
int64_t one_slot_if_small(const Layer& layer, int64_t thread) {
  return layer.rows() <= 4 && layer.depth() <= 32 && layer.outputs() <= 8 ? 0 : thread;
}

}  // namespace

void add_threaded_kernels(std::vector<Kernel>& all) {
  for (const Threading& threading : {
           Threading{.name = "thread-race/one-scratch-for-all", .slot = one_slot_if_small},
           Threading{.name = "thread-race/tail-spills-into-the-next", .load = copy_whole_vectors},
           Threading{.name = "control/own-scratch"},
           Threading{.name = "control/threads-block-signals", .load = copy_with_signals_blocked},
           Threading{.name = "control/threads-read-by-a-pipe", .load = copy_through_a_pipe},
           Threading{.name = "control/threads-write-by-a-pipe", .deliver = copy_through_a_pipe},
       }) {
    all.push_back({.name = std::string("planted/") + threading.name,
                   .rounding = QC_ROUND_F32_HALF_EVEN,
                   .select = select_few_rows,
                   .prepare = unprepared(std::bind_front(run_on_threads, threading))});
  }
}

}  // namespace quantcheck::kernels::planted
