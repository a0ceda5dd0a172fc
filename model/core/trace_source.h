// The one way in which a model tells observers what happens: capture, trace, log, charts, findings.
#pragma once

#include <functional>
#include <memory>
#include <utility>
#include <vector>

namespace weft {

// Keeps a subscriber subscribed. It may outlive its source.
using Subscription = std::shared_ptr<void>;

// Calls its subscribers in the order in which they came. With none, an event costs one test.
template <typename... Event>
class TraceSource {
 public:
  using Subscriber = std::function<void(const Event&...)>;

  // A subscriber must not act on the models, nor subscribe to the source that is calling it.
  [[nodiscard]] Subscription Subscribe(Subscriber subscriber) {
    std::erase_if(subscribers_, [](const auto& other) { return other.expired(); });
    auto subscription = std::make_shared<Subscriber>(std::move(subscriber));
    subscribers_.push_back(subscription);
    return subscription;
  }

  // For an event that is expensive to put together.
  bool active() const {
    while (!subscribers_.empty() && subscribers_.back().expired()) subscribers_.pop_back();
    return !subscribers_.empty();
  }

  void Emit(const Event&... event) const {
    if (!subscribers_.empty()) Call(event...);
  }

 private:
  [[gnu::noinline]] void Call(const Event&... event) const {
    for (size_t i = 0; i < subscribers_.size(); ++i) {
      if (const auto subscriber = subscribers_[i].lock()) (*subscriber)(event...);
    }
  }

  mutable std::vector<std::weak_ptr<Subscriber>> subscribers_;
};

}  // namespace weft
