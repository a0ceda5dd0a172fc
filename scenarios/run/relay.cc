#include "scenarios/run/relay.h"

#include <sys/ioctl.h>
#include <termios.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <utility>

#include "scenarios/control/channel.h"

namespace weft::scenarios {
namespace {

using machine::Descriptor;

// Longer lines are broken.
constexpr size_t kLongestLine = 1 << 20;
constexpr size_t kChunk = 64 << 10;
// More than a pipe can hold, so more than a program that has ended can have left in it.
constexpr int kMostChunksAtOnce = 32;

machine::Pipe OpenLike(int target) {
  if (isatty(target) == 0) return machine::Pipe::Open();
  constexpr int kFlags = O_RDWR | O_NOCTTY | O_CLOEXEC;
  Descriptor master(posix_openpt(kFlags));
  if (unlockpt(master.get()) != 0) return machine::Pipe::Open();
  Descriptor slave(ioctl(master.get(), TIOCGPTPEER, kFlags));
  termios modes{};
  if (tcgetattr(slave.get(), &modes) != 0) return machine::Pipe::Open();
  cfmakeraw(&modes);
  tcsetattr(slave.get(), TCSANOW, &modes);
  if (winsize size{}; ioctl(target, TIOCGWINSZ, &size) == 0) ioctl(slave.get(), TIOCSWINSZ, &size);
  return {std::move(master), std::move(slave)};
}

}  // namespace

Relay::Relay(boost::asio::io_context& io, const std::string& host, int target)
    : prefix_(host + "| "), target_(target), ends_(OpenLike(target)) {
  fcntl(ends_.read_end.get(), F_SETFL, O_NONBLOCK);
  watch_.emplace(io, ends_.read_end.get());
  Await();
}

void Relay::Flush() {
  for (int chunks = 0; chunks < kMostChunksAtOnce && PassOn();) ++chunks;
  if (!unfinished_.empty()) Write(prefix_ + std::exchange(unfinished_, {}) + '\n');
}

void Relay::Await() {
  watch_->WhenReadable([this] {
    PassOn();
    if (watch_) Await();
  });
}

bool Relay::PassOn() {
  std::array<char, kChunk> chunk;
  const ssize_t count = read(ends_.read_end.get(), chunk.data(), chunk.size());
  if (count <= 0) {
    if (count == 0 || errno != EAGAIN) Close();
    return false;
  }
  std::string lines;
  for (const char c : std::string_view(chunk.data(), count)) {
    if (c != '\n') unfinished_ += c;
    if (c != '\n' && unfinished_.size() < kLongestLine) continue;
    lines.append(prefix_).append(unfinished_) += '\n';
    unfinished_.clear();
  }
  Write(lines);
  return true;
}

// When nobody reads any more, the program finds that out as it would without the relay.
void Relay::Write(std::string_view lines) {
  if (control::WriteAll(target_, lines)) return;
  if (errno != EPIPE && errno != EIO) error_ = errno;
  Close();
}

void Relay::Close() {
  watch_.reset();
  ends_.read_end = {};
}

}  // namespace weft::scenarios
