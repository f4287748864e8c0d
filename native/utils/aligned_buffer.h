#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>

namespace abc {

// Memory that is aligned to a cache line, and never shrinks.
class AlignedBuffer {
 public:
  // Returns space for `count` values. The content is lost if the buffer has to grow.
  template <typename T = uint8_t>
  T* reserve(size_t count) {
    if (count * sizeof(T) > capacity_) {
      capacity_ = 0;
      memory_.reset();
      memory_.reset(::operator new(count * sizeof(T), kAlignment));
      capacity_ = count * sizeof(T);
    }
    return data<T>();
  }
  template <typename T = uint8_t>
  T* data() const {
    return static_cast<T*>(memory_.get());
  }

 private:
  static constexpr std::align_val_t kAlignment{64};
  struct Deleter {
    void operator()(void* memory) const { ::operator delete(memory, kAlignment); }
  };
  std::unique_ptr<void, Deleter> memory_;
  size_t capacity_ = 0;
};

}  // namespace abc
