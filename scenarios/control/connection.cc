#include "scenarios/control/connection.h"

#include <sys/stat.h>

#include <cerrno>

#include "hostif/os/socket_message.h"
#include "hostif/os/unix_socket.h"

namespace weft::control {
namespace {

using os::Descriptor;

constexpr size_t kMaxDescriptors = 5;
constexpr off_t kMaxBytes = 256 << 20;

std::optional<Words> ReadWords(const Descriptor& file) {
  struct stat status{};
  if (fstat(file.get(), &status) != 0 || status.st_size > kMaxBytes) return std::nullopt;
  std::string bytes(status.st_size, '\0');
  if (pread(file.get(), bytes.data(), bytes.size(), 0) != status.st_size) return std::nullopt;
  Words words;
  for (size_t at = 0; at < bytes.size(); at += words.back().size() + 1) {
    words.emplace_back(bytes.c_str() + at);
  }
  return words;
}

}  // namespace

std::optional<Connection> Connection::Connect(const std::string& path) {
  Descriptor socket = os::SocketAt(path, SOCK_SEQPACKET, connect);
  if (!socket.valid()) return std::nullopt;
  return Connection(std::move(socket));
}

bool Connection::Send(const Words& words, const std::vector<int>& descriptors) const {
  std::string bytes;
  for (const std::string& word : words) bytes.append(word.c_str(), word.size() + 1);
  const Descriptor file(memfd_create("weft-message", MFD_CLOEXEC));
  if (descriptors.size() >= kMaxDescriptors || !WriteAll(file.get(), bytes)) return false;

  std::vector<int> all = {file.get()};
  all.insert(all.end(), descriptors.begin(), descriptors.end());
  char byte = 0;
  os::SocketMessage<kMaxDescriptors> packet(&byte, 1, all);
  return sendmsg(socket_.get(), packet.header(), MSG_NOSIGNAL | MSG_DONTWAIT) == 1;
}

std::optional<Message> Connection::Receive() const {
  char byte = 0;
  os::SocketMessage<kMaxDescriptors> packet(&byte, 1);
  if (TEMP_FAILURE_RETRY(recvmsg(socket_.get(), packet.header(), MSG_CMSG_CLOEXEC)) != 1) {
    return std::nullopt;
  }
  if (packet.truncated()) os::NoteIfNoDescriptorIsFree(socket_.get());
  const std::span<const int> numbers = packet.descriptors();
  Message message;
  for (const int number : numbers) message.descriptors.emplace_back(number);
  std::optional<Words> words = numbers.empty() ? std::nullopt : ReadWords(message.descriptors[0]);
  if (!words || words->empty()) return std::nullopt;
  message.words = std::move(*words);
  message.descriptors.erase(message.descriptors.begin());
  return message;
}

bool WriteAll(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno == EAGAIN) {
      os::IsReady(descriptor, POLLOUT, /*milliseconds=*/-1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

}  // namespace weft::control
