#include "hostif/guest/monitor.h"

#include <fmt/core.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <utility>

namespace weft::guest {
namespace {

// Where a Q35 and its BIOS map config space.
constexpr uint64_t kConfigWindow = 0xb000'0000;

template <typename Value>
void Answer(std::deque<std::function<void(Value)>>& waiting, Value value) {
  if (waiting.empty()) return;
  const auto callback = std::move(waiting.front());
  waiting.pop_front();
  if (callback) callback(std::move(value));
}

}  // namespace

LineSocket::LineSocket(boost::asio::io_context& io, std::function<void(std::string_view)> on_line)
    : on_line_(std::move(on_line)) {
  auto [ours, theirs] = os::OpenSocketPair(SOCK_STREAM);
  if (!ours.valid()) return;
  socket_ = std::move(ours);
  far_end_ = std::move(theirs);
  watch_.emplace(io, socket_.get());
  Await();
}

void LineSocket::Send(std::string line) const {
  line += '\n';
  send(socket_.get(), line.data(), line.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

void LineSocket::Await() {
  watch_.value().WhenReadable([this] {
    std::array<char, 16 << 10> chunk;
    const ssize_t count = recv(socket_.get(), chunk.data(), chunk.size(), MSG_DONTWAIT);
    if (count == 0 || (count < 0 && errno != EAGAIN)) return;
    if (count > 0) received_.append(chunk.data(), count);
    size_t start = 0;
    for (size_t end = 0; (end = received_.find('\n', start)) != std::string::npos; start = end + 1)
      on_line_(std::string_view(received_).substr(start, end - start));
    received_.erase(0, start);
    Await();
  });
}

Monitor::Monitor(boost::asio::io_context& io)
    : qmp_(io, [this](std::string_view line) { OnQmpLine(line); }),
      qtest_(io, [this](std::string_view line) { OnQtestLine(line); }) {
  Send("qmp_capabilities");
}

void Monitor::Send(const std::string& command, const Json& arguments) {
  qmp_answers_.emplace_back();
  qmp_.Send(Json{{"execute", command}, {"arguments", arguments}}.dump(
      -1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace));
}

Task<Monitor::Json> Monitor::Execute(std::string command, Json arguments) {
  Future<Json> answer;
  Send(command, arguments);
  qmp_answers_.back() = answer.Callback();
  co_return co_await answer;
}

void Monitor::OnQmpLine(std::string_view line) {
  Json message = Json::parse(line, nullptr, /*allow_exceptions=*/false);
  if (message.contains("event")) {
    events_.Emit(message.value("event", ""), message.value("data", Json::object()));
  } else if (message.contains("return") || message.contains("error")) {
    Answer(qmp_answers_, std::move(message));
  }
}

Task<uint32_t> Monitor::Access(size_t bytes, PciAddress function, uint32_t offset,
                               std::optional<uint32_t> written) {
  const uint64_t address =
      kConfigWindow + (function.bus << 20 | function.slot << 15 | function.function << 12 | offset);
  const char width = bytes == 1 ? 'b' : bytes == 2 ? 'w' : 'l';
  return Ask(written ? fmt::format("write{} {:#x} {:#x}", width, address, *written)
                     : fmt::format("read{} {:#x}", width, address));
}

Task<uint32_t> Monitor::Ask(std::string qtest_command) {
  qtest_.Send(std::move(qtest_command));
  Future<uint32_t> answer;
  qtest_answers_.emplace_back(answer.Callback());
  co_return co_await answer;
}

// "OK", and for a read the value.
void Monitor::OnQtestLine(std::string_view line) {
  const std::string value(line.substr(std::min(line.find(' '), line.size())));
  Answer(qtest_answers_, static_cast<uint32_t>(strtoull(value.c_str(), nullptr, 0)));
}

// A guest that a debugger holds stays as it is.
Task<Done> Monitor::WhileStopped(Task<Done> steps) {
  const Json status = co_await Execute("query-status");
  const bool running = status.value("/return/running"_json_pointer, false);
  if (running) co_await Execute("stop");
  co_await steps;
  if (running) co_await Execute("cont");
  co_return Done{};
}

}  // namespace weft::guest
