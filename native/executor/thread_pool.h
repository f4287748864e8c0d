#pragma once

#include <functional>
#include <memory>

namespace abc {

// The calling thread always executes tasks too. If the workers are unavailable (in use by another
// caller or an enclosing `for_each`, or lost in a fork), it runs all tasks itself and does not
// block.
class ThreadPool {
 public:
  using Task = std::function<void(int)>;

  explicit ThreadPool(int thread_count);
  ~ThreadPool();
  int get_thread_count() const;

  // Runs task(0) to task(count - 1), and rethrows the first exception. Each thread starts on the
  // same partition of the range in every call, so that the rows it wrote for one layer are in its
  // cache for the next.
  void for_each(int count, const Task& task);
  // Runs `main_task` on the calling thread while the workers run task(0) to task(count - 1) in
  // order. Idle workers join the `for_each` loops of `main_task`.
  void run_concurrently(int count, const Task& task, const std::function<void()>& main_task);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace abc
