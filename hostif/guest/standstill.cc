#include "hostif/guest/standstill.h"

#include <fmt/core.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <utility>

namespace weft::guest {

void Standstill::Set(bool in_force) {
  if (std::exchange(in_force_, in_force) == in_force) return;
  for (const Monitor* follower : followers_) follower->Execute(in_force ? "stop" : "cont");
}

Monitor::Monitor(boost::asio::io_context& io, Standstill& standstill, bool leads)
    : standstill_(standstill), leads_(leads) {
  std::array<int, 2> ends = {-1, -1};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  socket_ = machine::Descriptor(ends[0]);
  far_end_ = machine::Descriptor(ends[1]);
  watch_.emplace(io, socket_.get());
  Await();
  Execute("qmp_capabilities");
  if (leads) {
    standstill.Set(true);
    return;
  }
  standstill.followers_.push_back(this);
  if (!standstill.in_force()) Execute("cont");
}

Monitor::~Monitor() {
  std::erase(standstill_.followers_, this);
  if (leads_) standstill_.Set(false);
}

void Monitor::Execute(std::string_view command) const {
  const std::string text = fmt::format("{{\"execute\":\"{}\"}}\n", command);
  send(socket_.get(), text.data(), text.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

// Each message is a line. A debugger that steps makes many, of which only the last counts.
void Monitor::Await() {
  watch_.value().WhenReadable([this] {
    std::array<char, 16 << 10> chunk;
    const ssize_t count = recv(socket_.get(), chunk.data(), chunk.size(), MSG_DONTWAIT);
    if (count == 0 || (count < 0 && errno != EAGAIN)) return;
    if (count > 0) heard_.append(chunk.data(), count);
    bool stopped = standstill_.in_force();
    for (size_t end = 0; (end = heard_.find('\n')) != std::string::npos; heard_.erase(0, end + 1)) {
      if (heard_.find(R"("event": "STOP")") < end) stopped = true;
      if (heard_.find(R"("event": "RESUME")") < end) stopped = false;
    }
    if (leads_) standstill_.Set(stopped);
    Await();
  });
}

}  // namespace weft::guest
