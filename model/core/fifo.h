// A first-in, first-out queue that costs no memory until it is used.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

namespace weft {

// A ring that doubles when full. std::deque would allocate for each of the many queues that stay
// empty, and again and again for one that streams.
template <typename T>
class Fifo {
 public:
  bool empty() const { return size_ == 0; }
  size_t size() const { return size_; }

  T& operator[](size_t index) { return slots_[(head_ + index) & (capacity_ - 1)]; }
  const T& operator[](size_t index) const { return slots_[(head_ + index) & (capacity_ - 1)]; }
  T& front() { return slots_[head_]; }
  const T& front() const { return slots_[head_]; }
  T& back() { return (*this)[size_ - 1]; }

  T& Push(T value) {
    if (size_ == capacity_) Grow();
    return (*this)[size_++] = std::move(value);
  }
  T Pop() {
    T value = std::move(slots_[head_]);
    head_ = (head_ + 1) & (capacity_ - 1);
    --size_;
    return value;
  }
  void Clear() {
    while (!empty()) Pop();
  }

 private:
  [[gnu::noinline]] void Grow() {
    const uint32_t capacity = std::max<uint32_t>(4, capacity_ * 2);
    auto larger = std::make_unique<T[]>(capacity);
    for (size_t i = 0; i < size_; ++i) larger[i] = std::move((*this)[i]);
    slots_ = std::move(larger);
    capacity_ = capacity;
    head_ = 0;
  }

  std::unique_ptr<T[]> slots_;
  uint32_t capacity_ = 0;
  uint32_t head_ = 0;
  uint32_t size_ = 0;
};

}  // namespace weft
