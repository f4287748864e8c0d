#include "executor/thread_pool.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "utils/require.h"

namespace abc {
namespace {

// Workers spin through the gaps within a frame, and sleep between frames.
constexpr std::chrono::microseconds kSpinDuration{1000};

int get_fork_count() {
  static std::atomic<int> count{0};
  [[maybe_unused]] static const int registration =
      pthread_atfork(nullptr, nullptr, [] { ++count; });
  return count;
}

// A loop that is nested in a task runs serially.
thread_local bool is_in_task = false;
thread_local const void* owned_pool = nullptr;

// A yield costs a system call, but lets another process use the core.
void spin_once(int& count) {
  if (++count % 64 == 0) return std::this_thread::yield();
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// A range of tasks that any worker may join while it is open.
class TaskGroup {
 public:
  explicit TaskGroup(int partition_count) : partitions_(partition_count) {}

  void open(int count, const ThreadPool::Task& task) {
    task_ = &task;
    for (size_t i = 0; i < partitions_.size(); ++i) {
      partitions_[i].next.store(int(count * i / partitions_.size()), std::memory_order_relaxed);
      partitions_[i].end = int(count * (i + 1) / partitions_.size());
    }
    is_open_ = true;
  }

  // Incrementing before the second check ensures that `run_and_close` either waits for this worker
  // or has already closed the group.
  void join(int thread) {
    if (!is_open_) return;
    ++active_workers_;
    if (is_open_) run_tasks(thread);
    --active_workers_;
  }

  std::exception_ptr run_and_close() {
    run_tasks(0);
    is_open_ = false;
    for (int count = 0; active_workers_ > 0;) spin_once(count);
    has_failed_ = false;
    return std::exchange(error_, nullptr);
  }

 private:
  struct alignas(64) Partition {
    std::atomic<int> next{0};
    int end = 0;
  };

  void run_tasks(int thread) {
    is_in_task = true;
    try {
      for (size_t offset = 0; offset < partitions_.size(); ++offset) {
        Partition& partition = partitions_[(thread + offset) % partitions_.size()];
        for (int i; (i = partition.next++) < partition.end;) (*task_)(i);
      }
    } catch (...) {
      if (!has_failed_.exchange(true)) error_ = std::current_exception();
    }
    is_in_task = false;
  }

  std::vector<Partition> partitions_;
  const ThreadPool::Task* task_ = nullptr;
  std::atomic<bool> is_open_{false}, has_failed_{false};
  std::atomic<int> active_workers_{0};
  std::exception_ptr error_;
};

}  // namespace

struct ThreadPool::State {
  explicit State(int thread_count) : partitioned_tasks(thread_count) {}

  const int initial_fork_count = get_fork_count();
  std::vector<std::thread> workers;
  std::mutex mutex;
  std::condition_variable wakeup;
  std::atomic<bool> is_acquired{false}, is_stopping{false};
  std::atomic<unsigned> generation{0};
  TaskGroup partitioned_tasks, ordered_tasks{1};

  bool has_workers() const { return !workers.empty() && initial_fork_count == get_fork_count(); }

  void notify_workers() {
    {
      std::lock_guard<std::mutex> lock(mutex);
      ++generation;
    }
    wakeup.notify_all();
  }

  bool try_acquire() { return !is_in_task && has_workers() && !is_acquired.exchange(true); }

  void run_worker(int thread) {
    for (unsigned last_generation = 0; !is_stopping;) {
      const auto spin_deadline = std::chrono::steady_clock::now() + kSpinDuration;
      for (int count = 0;
           generation == last_generation && std::chrono::steady_clock::now() < spin_deadline;) {
        spin_once(count);
      }
      if (generation == last_generation) {
        std::unique_lock<std::mutex> lock(mutex);
        wakeup.wait(lock, [&] { return generation != last_generation; });
      }
      last_generation = generation;
      ordered_tasks.join(thread);
      partitioned_tasks.join(thread);
    }
  }

  ~State() {
    is_stopping = true;
    notify_workers();
    for (std::thread& worker : workers) worker.join();
  }
};

ThreadPool::ThreadPool(int thread_count) {
  require_range("threads", thread_count, 1, 1024);
  state_ = std::make_unique<State>(thread_count);
  for (int i = 1; i < thread_count; ++i) {
    state_->workers.emplace_back(&State::run_worker, state_.get(), i);
  }
}

int ThreadPool::get_thread_count() const { return int(state_->workers.size()) + 1; }

ThreadPool::~ThreadPool() {
  // A forked child inherits the thread handles but not the threads, so a join would deadlock.
  if (state_->initial_fork_count != get_fork_count()) static_cast<void>(state_.release());
}

void ThreadPool::for_each(int count, const Task& task) {
  State& state = *state_;
  const bool is_owner = owned_pool == &state && !is_in_task;
  if (count < 2 || !(is_owner || state.try_acquire())) {
    for (int i = 0; i < count; ++i) task(i);
    return;
  }
  state.partitioned_tasks.open(count, task);
  state.notify_workers();
  const std::exception_ptr error = state.partitioned_tasks.run_and_close();
  state.is_acquired = is_owner;
  if (error) std::rethrow_exception(error);
}

void ThreadPool::run_concurrently(int count, const Task& task,
                                  const std::function<void()>& main_task) {
  State& state = *state_;
  if (!state.try_acquire()) {
    main_task();
    for (int i = 0; i < count; ++i) task(i);
    return;
  }
  state.ordered_tasks.open(count, task);
  state.notify_workers();
  std::exception_ptr main_error;
  owned_pool = &state;
  try {
    main_task();
  } catch (...) {
    main_error = std::current_exception();
  }
  owned_pool = nullptr;
  const std::exception_ptr error = state.ordered_tasks.run_and_close();
  state.is_acquired = false;
  if (main_error || error) std::rethrow_exception(main_error ? main_error : error);
}

}  // namespace abc
