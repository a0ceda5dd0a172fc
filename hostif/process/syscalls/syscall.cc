#include "hostif/process/syscalls/syscall.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <string>

#include "hostif/os/socket_message.h"
#include "hostif/process/syscalls/procfs.h"

namespace weft::process {

FileId IdOf(int descriptor) {
  struct stat status{};
  fstat(descriptor, &status);
  return {status.st_dev, status.st_ino};
}

bool ReadMemory(int memory, uint64_t address, ByteSpan bytes) {
  return bytes.empty() || pread(memory, bytes.data(), bytes.size(), static_cast<off_t>(address)) ==
                              std::ssize(bytes);
}

bool WriteMemory(int memory, uint64_t address, ByteView bytes) {
  return bytes.empty() || pwrite(memory, bytes.data(), bytes.size(), static_cast<off_t>(address)) ==
                              std::ssize(bytes);
}

// It fails only if the supervisor is dead, and waits only briefly, since that never does.
void SendOrder(int socket, protocol::Order order, int given) {
  os::SocketMessage<1> message(&order, sizeof order, {&given, given >= 0 ? 1U : 0U});
  while (sendmsg(socket, message.header(), MSG_NOSIGNAL) < 0 && errno == EINTR) {
  }
}

Syscall::Syscall(Socket supervisor, const protocol::Request& request, Descriptor directory)
    : supervisor_(std::move(supervisor)),
      request_(request),
      directory_(std::move(directory)),
      memory_(openat(directory_.get(), "mem", O_RDWR | O_CLOEXEC)),
      reply_{.id = request.id} {}

bool Syscall::CallerHasEnded() const {
  return !ProcField(request_.thread != 0 ? request_.thread : pid(), "status", "VmSize");
}

std::optional<FileId> Syscall::FileAt(int64_t descriptor) const {
  const Descriptor file = OpenFileAt(descriptor, O_PATH);
  return file.valid() ? std::optional(IdOf(file.get())) : std::nullopt;
}

Descriptor Syscall::OpenFileAt(int64_t descriptor, int flags) const {
  const std::string name = "fd/" + std::to_string(descriptor);
  return Descriptor(openat(directory_.get(), name.c_str(), flags | O_CLOEXEC));
}

std::string Syscall::NameOfFileAt(int64_t descriptor) const {
  const std::string link = "fd/" + std::to_string(descriptor);
  std::string name(PATH_MAX, '\0');
  name.resize(
      std::max<ssize_t>(readlinkat(directory_.get(), link.c_str(), name.data(), name.size()), 0));
  return name;
}

Descriptor Syscall::DuplicateFileAt(int descriptor) const {
  const Descriptor process(static_cast<int>(syscall(SYS_pidfd_open, pid(), 0)));
  return Descriptor(static_cast<int>(syscall(SYS_pidfd_getfd, process.get(), descriptor, 0)));
}

void Syscall::NotePinned(uint64_t address, uint64_t size, bool writable) const {
  if (const auto socket = supervisor_.lock()) {
    SendOrder(socket->get(), {.kind = protocol::Order::Kind::kPinned,
                              .process = pid(),
                              .id = request_.id,
                              .result = writable ? 1 : 0,
                              .address = address,
                              .size = size});
  }
}

void Syscall::Give(Descriptor descriptor, uint64_t address, uint64_t bytes) {
  given_ = std::move(descriptor);
  reply_.address = address;
  reply_.size = bytes;
}

void Syscall::Replace(Descriptor descriptor) {
  given_ = std::move(descriptor);
  reply_.replaces = true;
}

void Syscall::Return(int64_t result) {
  reply_.result = result;
  const auto given = std::make_shared<Descriptor>(std::move(given_));
  if (reply_.id == 0) return;
  auto send = [supervisor = supervisor_, reply = reply_, given] {
    if (const auto socket = supervisor.lock())
      SendOrder(socket->get(), reply, reply.result >= 0 || reply.replaces ? given->get() : -1);
  };
  reply_.id = 0;
  deliver_ ? deliver_(std::move(send)) : send();
}

}  // namespace weft::process
