#include "hostif/guest/agent_link.h"

#include <sys/socket.h>

#include <cerrno>
#include <utility>

#include "hostif/guest/remote_program.h"

namespace weft::guest {
namespace {

// Past this the agent has stopped reading while it goes on writing.
constexpr size_t kMostUnsentBytes = 64 << 20;

}  // namespace

AgentLink::AgentLink(boost::asio::io_context& io, Events events)
    : io_(io), events_(std::move(events)) {}

machine::Descriptor AgentLink::Open() {
  Close();
  int ends[2] = {-1, -1};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return {};
  socket_ = machine::Descriptor(ends[0]);
  watch_.emplace(io_, socket_.get()).WhenReadable([this] { Receive(); });
  return machine::Descriptor(ends[1]);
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

void AgentLink::Send(const Note& note) {
  unsent_ += Encode(note);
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
  bool sensible = true;
  while (std::optional<Note> note = reader_.Next()) sensible &= Dispatch(std::move(*note));
  if (!sensible || reader_.broken() || unsent_.size() > kMostUnsentBytes) {
    Close();
    events_.on_nonsense();
  }
  if (watch_) watch_->WhenReadable([this] { Receive(); });
}

bool AgentLink::Dispatch(Note note) {
  if (note.verb == Verb::kNotice || note.verb == Verb::kReady) {
    if (ready_) return false;
    ready_ = note.verb == Verb::kReady;
    ready_ ? events_.on_ready() : events_.on_notice(note.data);
    return true;
  }
  // A program may have been forgotten while its notes were on their way.
  const auto program = programs_.find(note.program);
  return program == programs_.end() || program->second->Handle(std::move(note));
}

}  // namespace weft::guest
