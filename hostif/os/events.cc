#include "hostif/os/events.h"

#include <fcntl.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <cstdint>
#include <utility>

#include "hostif/os/descriptor.h"

namespace weft::os {

using boost::asio::posix::stream_descriptor;
using boost::system::error_code;

// Callbacks that are always due must not keep the caller from seeing that it is time to end.
constexpr std::chrono::milliseconds kLongestTurn{10};

class Watch::State : public std::enable_shared_from_this<State> {
 public:
  State(boost::asio::io_context& io, int descriptor) : stream_(io) {
    Descriptor copy = Descriptor::Duplicate(descriptor);
    const int flags = fcntl(descriptor, F_GETFL);
    error_code error;
    if (stream_.assign(copy.get(), error)) {
      NoteIfShortage(error.value());
      failed_ = flags >= 0;
      return;
    }
    // Asio makes a descriptor non-blocking at the first wait, unless it believes that done.
    if (!stream_.native_non_blocking(true, error)) fcntl(descriptor, F_SETFL, flags);
    copy.Release();
  }

  void Wait(stream_descriptor::wait_type type, std::function<void()> callback) {
    const bool waiting = std::exchange(CallbackFor(type), std::move(callback)) != nullptr;
    if (waiting || failed_) return;
    // An error counts as ready: the caller's next read or write meets it.
    stream_.async_wait(type, [weak = weak_from_this(), type](const error_code& /*error*/) {
      std::function<void()> due;
      if (const auto state = weak.lock()) due = std::exchange(state->CallbackFor(type), nullptr);
      if (due) due();
    });
  }

 private:
  std::function<void()>& CallbackFor(stream_descriptor::wait_type type) {
    return type == stream_descriptor::wait_read ? on_readable_ : on_writable_;
  }

  stream_descriptor stream_;
  bool failed_ = false;
  std::function<void()> on_readable_;
  std::function<void()> on_writable_;
};

Watch::Watch(boost::asio::io_context& io, int descriptor)
    : state_(std::make_shared<State>(io, descriptor)) {}

Watch::~Watch() = default;

void Watch::WhenReadable(std::function<void()> callback) {
  state_->Wait(stream_descriptor::wait_read, std::move(callback));
}

void Watch::WhenWritable(std::function<void()> callback) {
  state_->Wait(stream_descriptor::wait_write, std::move(callback));
}

struct Alarm::State {
  explicit State(boost::asio::io_context& io) : timer(io) {}

  boost::asio::steady_timer timer;
  // Tells the current wait from one that had already expired when it was cancelled.
  uint64_t generation = 0;
};

Alarm::Alarm(boost::asio::io_context& io) : state_(std::make_shared<State>(io)) {}

Alarm::~Alarm() = default;

void Alarm::Set(std::chrono::nanoseconds delay, std::function<void()> callback) {
  auto expire = [weak = std::weak_ptr(state_), generation = ++state_->generation,
                 callback = std::move(callback)](const error_code& /*error*/ = {}) {
    if (!weak.expired() && weak.lock()->generation == generation) callback();
  };
  state_->timer.expires_after(delay);
  // Linux takes some microseconds even over a timer that is due.
  if (delay.count() == 0) return boost::asio::post(state_->timer.get_executor(), std::move(expire));
  state_->timer.async_wait(std::move(expire));
}

void Alarm::Cancel() {
  ++state_->generation;
  state_->timer.cancel();
}

EventLoop::EventLoop() : io_(std::make_unique<boost::asio::io_context>(/*concurrency_hint=*/1)) {
  // Asio opens its own descriptors for the first timer.
  try {
    const boost::asio::steady_timer first(*io_);
  } catch (const boost::system::system_error& error) {
    NoteIfShortage(error.code().value());
    throw;
  }
}

EventLoop::~EventLoop() = default;

bool EventLoop::RunReady(std::chrono::nanoseconds timeout) {
  // Counted as work, so that the context waits, and does not stop, when nothing else is pending.
  const auto work = boost::asio::require(io_->get_executor(),
                                         boost::asio::execution::outstanding_work_t::tracked);
  io_->restart();
  const bool first = timeout.count() > 0 && io_->run_one_for(timeout) != 0;
  if (io_->poll_one() == 0) return first;
  const auto turn_ends = std::chrono::steady_clock::now() + kLongestTurn;
  while (io_->poll_one() != 0 && std::chrono::steady_clock::now() < turn_ends) {
  }
  return true;
}

}  // namespace weft::os
