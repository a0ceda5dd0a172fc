// The one way in which models schedule.
#pragma once

#include <cstdint>
#include <functional>
#include <utility>

#include "model/core/fifo.h"
#include "model/core/simulation.h"
#include "model/core/units.h"

namespace weft {

struct Calendar;

// Calls back once at a simulated time. Timers that are due together fire in the order in which they
// were armed. A callback may arm, cancel or destroy any other timer, and arm its own; it may
// destroy its own only as the last thing it does. A timer belongs to the shard in which it is made.
class Timer {
 public:
  Timer(Simulation& simulation, std::function<void()> callback);
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { Cancel(); }

  // Arms the timer, or moves it. A time in the past means now.
  void At(const Time& when);
  void After(const Time& delay);
  // Arms the timer unless it will fire by `when` anyway.
  void NoLaterThan(const Time& when) {
    if (!armed() || when < when_) At(when);
  }
  void Cancel() {
    if (armed()) Disarm();
  }

  bool armed() const { return slot_ != kUnarmed; }
  const Time& when() const { return when_; }

 private:
  friend struct Calendar;
  friend class Scheduler;
  static constexpr uint32_t kUnarmed = UINT32_MAX;

  void Disarm();

  Scheduler& scheduler_;
  Calendar& calendar_;
  Time when_;
  uint32_t slot_ = kUnarmed;
  std::function<void()> callback_;
};

// A pipeline stage: items come out in the order in which they went in, each no sooner than its
// time.
template <typename T>
class DelayLine {
 public:
  DelayLine(Simulation& simulation, std::function<void(T)> output)
      : simulation_(simulation),
        output_(std::move(output)),
        timer_(simulation, [this] { Drain(); }) {}

  void Push(const Time& when, T item) {
    items_.Push({when, std::move(item)});
    if (items_.size() == 1) timer_.At(when);
  }
  // Lets everything out now.
  void Flush() {
    while (!items_.empty()) output_(items_.Pop().item);
  }
  void Clear() {
    items_.Clear();
    timer_.Cancel();
  }

  bool empty() const { return items_.empty(); }
  size_t size() const { return items_.size(); }
  const T& operator[](size_t index) const { return items_[index].item; }

 private:
  struct Entry {
    Time when;
    T item;
  };

  void Drain() {
    while (!items_.empty() && items_.front().when <= simulation_.now()) output_(items_.Pop().item);
    if (!items_.empty()) timer_.NoLaterThan(items_.front().when);
  }

  Simulation& simulation_;
  std::function<void(T)> output_;
  Fifo<Entry> items_;
  Timer timer_;
};

}  // namespace weft
