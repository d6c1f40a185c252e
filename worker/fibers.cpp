#include "worker/fibers.h"

#include <sys/mman.h>
#include <ucontext.h>

#include <array>
#include <chrono>
#include <exception>
#include <new>
#include <utility>

namespace quantcheck {
namespace {

// More would save little, and their stacks would crowd the cache.
constexpr size_t kFibers = 16;
constexpr size_t kStackBytes = size_t{2} << 20;
constexpr size_t kGuardBytes = size_t{1} << 18;

class Fiber {
 public:
  Fiber() = default;
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber() {
    if (stack_ != nullptr) munmap(stack_, kStackBytes);
  }

  static Fiber*& current() {
    thread_local Fiber* fiber = nullptr;
    return fiber;
  }

  bool is_busy() const { return body_ != nullptr; }

  void start(std::function<void()> body) {
    if (stack_ == nullptr) map_stack();
    body_ = std::move(body);
    getcontext(&own_);
    own_.uc_stack = {.ss_sp = stack_, .ss_size = kStackBytes};
    own_.uc_link = &caller_;
    makecontext(&own_, run_current, 0);
  }

  void resume() {
    current() = this;
    swapcontext(&caller_, &own_);
    current() = nullptr;
  }

  void yield() { swapcontext(&own_, &caller_); }

 private:
  static void run_current() {
    current()->body_();
    current()->body_ = nullptr;
  }

  void map_stack() {
    void* start = mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (start == MAP_FAILED) throw std::bad_alloc();
    mprotect(start, kGuardBytes, PROT_NONE);
    stack_ = start;
  }

  void* stack_ = nullptr;
  std::function<void()> body_;
  ucontext_t own_{};
  ucontext_t caller_{};
};

}  // namespace

std::vector<double> run_as_fibers(size_t count, const std::function<void(size_t)>& task,
                                  const std::function<void()>& between) {
  thread_local std::array<Fiber, kFibers> fibers;
  std::array<size_t, kFibers> tasks{};
  std::vector<double> seconds(count);
  std::exception_ptr error;
  const auto keep_error = [&](const auto& action) {
    try {
      action();
    } catch (...) {
      if (!error) error = std::current_exception();
    }
  };
  auto lap = [last = std::chrono::steady_clock::now()]() mutable {
    const auto before = std::exchange(last, std::chrono::steady_clock::now());
    return std::chrono::duration<double>(last - before).count();
  };
  for (size_t next = 0;;) {
    std::vector<size_t> waiting;
    for (size_t f = 0; f < kFibers; ++f) {
      while (fibers[f].is_busy() || (next < count && !error)) {
        if (!fibers[f].is_busy()) {
          tasks[f] = next++;
          fibers[f].start([&, index = tasks[f]] { keep_error([&] { task(index); }); });
        }
        fibers[f].resume();
        seconds[tasks[f]] += lap();
        if (!fibers[f].is_busy()) continue;
        waiting.push_back(tasks[f]);
        break;
      }
    }
    if (waiting.empty()) break;
    keep_error(between);
    const double share = lap() / static_cast<double>(waiting.size());
    for (const size_t index : waiting) seconds[index] += share;
  }
  if (error) std::rethrow_exception(error);
  return seconds;
}

bool is_in_fiber() { return Fiber::current() != nullptr; }

void yield_fiber() { Fiber::current()->yield(); }

}  // namespace quantcheck
