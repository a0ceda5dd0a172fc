// The launcher's control of one QEMU: its machine protocol (QMP), and its test protocol (qtest),
// which reaches config space and ports as the guest's processor does.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "hostif/drivers/common/task.h"
#include "hostif/guest/slots.h"
#include "hostif/os/descriptor.h"
#include "hostif/os/events.h"
#include "model/core/trace_source.h"

namespace weft::guest {

// One end of a socket pair that carries lines of text.
class LineSocket {
 public:
  LineSocket(boost::asio::io_context& io, std::function<void(std::string_view)> on_line);

  // QEMU's end. Close this copy once it has its own.
  os::Descriptor TakeFarEnd() { return std::move(far_end_); }
  void Send(std::string line) const;

 private:
  void Await();

  std::function<void(std::string_view)> on_line_;
  os::Descriptor socket_;
  os::Descriptor far_end_;
  std::optional<os::Watch> watch_;
  std::string received_;
};

class Monitor {
 public:
  using Json = nlohmann::ordered_json;

  explicit Monitor(boost::asio::io_context& io);

  os::Descriptor TakeQmpSocket() { return qmp_.TakeFarEnd(); }
  os::Descriptor TakeQtestSocket() { return qtest_.TakeFarEnd(); }

  // The name of each, and its data. They are only seen: act on one through Enqueue().
  TraceSource<std::string, Json>& events() { return events_; }

  // The answer has "return", or else "error".
  Task<Json> Execute(std::string command, Json arguments = Json::object());
  // The same, with no wait for the answer.
  void Send(const std::string& command, const Json& arguments = Json::object());

  // Of a register of `Word`'s size.
  template <typename Word>
  Task<uint32_t> ReadConfig(PciAddress function, uint32_t offset) {
    return Access(sizeof(Word), function, offset, std::nullopt);
  }
  template <typename Word>
  Task<uint32_t> WriteConfig(PciAddress function, uint32_t offset, uint32_t value) {
    return Access(sizeof(Word), function, offset, value);
  }

  Task<uint32_t> ReadPort(uint16_t port) { return Ask(fmt::format("inb {:#x}", port)); }
  Task<uint32_t> WritePort(uint16_t port, uint8_t value) {
    return Ask(fmt::format("outb {:#x} {:#x}", port, value));
  }

  // Runs tasks one after another. The monitor's end cancels them.
  void Enqueue(Task<Done> task) { tasks_.Push(std::move(task)); }
  // The guest sees the result of all its steps, and none between.
  Task<Done> WhileStopped(Task<Done> steps);

 private:
  Task<uint32_t> Access(size_t bytes, PciAddress function, uint32_t offset,
                        std::optional<uint32_t> written);
  Task<uint32_t> Ask(std::string qtest_command);
  void OnQmpLine(std::string_view line);
  void OnQtestLine(std::string_view line);

  LineSocket qmp_;
  LineSocket qtest_;
  // Answers come in the order of the questions.
  std::deque<std::function<void(Json)>> qmp_answers_;
  std::deque<std::function<void(uint32_t)>> qtest_answers_;
  TraceSource<std::string, Json> events_;
  TaskQueue tasks_;
};

}  // namespace weft::guest
