#include "hostif/guest/agent_link.h"

#include <sys/socket.h>

#include <cerrno>
#include <utility>

#include "hostif/guest/remote_program.h"

namespace weft::guest {
namespace {

// Past this the agent has stopped reading while it goes on writing.
constexpr size_t kMaxUnsentBytes = 64 << 20;

}  // namespace

AgentLink::AgentLink(boost::asio::io_context& io, Events events)
    : io_(io), events_(std::move(events)) {}

os::Descriptor AgentLink::Open() {
  Close();
  auto [ours, theirs] = os::OpenSocketPair(SOCK_STREAM);
  if (!ours.valid()) return {};
  socket_ = std::move(ours);
  watch_.emplace(io_, socket_.get()).WhenReadable([this] { Receive(); });
  return std::move(theirs);
}

void AgentLink::Close() {
  watch_.reset();
  socket_ = {};
  reader_ = {};
  ready_ = false;
  unsent_.clear();
}

uint32_t AgentLink::Attach(RemoteProgram& program) {
  programs_[++last_number_] = &program;
  return last_number_;
}

void AgentLink::Send(const AgentMessage& message) {
  unsent_ += Encode(message);
  Flush();
}

void AgentLink::Flush() {
  const ssize_t count =
      send(socket_.get(), unsent_.data(), unsent_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (count >= 0) {
    unsent_.erase(0, count);
  } else if (errno != EAGAIN && errno != EINTR) {
    unsent_.clear();
  }
  if (watch_ && !unsent_.empty()) watch_->WhenWritable([this] { Flush(); });
}

void AgentLink::Receive() {
  char buffer[256 << 10];
  const ssize_t count = recv(socket_.get(), buffer, sizeof buffer, MSG_DONTWAIT);
  if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR)) return Close();
  if (count > 0) reader_.Add({buffer, static_cast<size_t>(count)});
  bool valid = true;
  while (std::optional<AgentMessage> message = reader_.Next())
    valid &= Dispatch(std::move(*message));
  if (!valid || reader_.broken() || unsent_.size() > kMaxUnsentBytes) {
    Close();
    events_.on_protocol_error();
  }
  if (watch_) watch_->WhenReadable([this] { Receive(); });
}

bool AgentLink::Dispatch(AgentMessage message) {
  if (message.verb == Verb::kNotice || message.verb == Verb::kReady) {
    if (ready_) return false;
    ready_ = message.verb == Verb::kReady;
    ready_ ? events_.on_ready() : events_.on_notice(message.data);
    return true;
  }
  if (message.verb == Verb::kDriverError) {
    if (events_.on_driver_error) events_.on_driver_error(message.data);
    return true;
  }
  if (message.verb == Verb::kOpenedDevice && events_.on_device_opened) events_.on_device_opened();
  // A program may have been forgotten while its messages were on their way.
  const auto program = programs_.find(message.program);
  return program == programs_.end() || program->second->Handle(std::move(message));
}

}  // namespace weft::guest
