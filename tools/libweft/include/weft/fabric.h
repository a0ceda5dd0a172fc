// What a Bench and a Platform share: the devices' network, its faults, and what the devices say.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace weft::api {

// Thrown at a wrong call. A driver's mistake is never one: it gives a Finding.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

enum class Model : uint8_t { kRoce, kEfa, kNtb };

// Where a register lies.
enum class Space : uint8_t { kBar0, kBar1, kBar2, kBar3, kBar4, kBar5, kConfig = 7 };

struct Scenario {
  // The text of a scenario file. It may have no flows, programs, TAPs, `until` or `expect`.
  Scenario(std::string scenario) : text(std::move(scenario)) {}  // NOLINT(*-explicit-*)
  Scenario(const char* scenario) : text(scenario) {}             // NOLINT(*-explicit-*)
  // Hosts a and b with one such device each, on switch s or, for an NTB, on a cable.
  Scenario(Model of_hosts) : model(of_hosts) {}  // NOLINT(*-explicit-*)

  std::string text;
  // Of the hosts for which the text names no device.
  Model model = Model::kRoce;
};

struct Finding {
  std::string kind;   // "dma-refused"
  std::string where;  // "a/efa_0"
  std::string text;   // Continues `where` as a sentence, about the first occurrence.
  uint64_t count;
};

// Its texts last for the call.
struct LogLine {
  std::chrono::nanoseconds time;
  std::string_view device;
  std::string_view topic;  // As `--log` names it.
  std::string_view text;
};

// One exists at a time, and one thread uses it.
class Fabric {
 public:
  Fabric(const Fabric&) = delete;
  Fabric& operator=(const Fabric&) = delete;

  // Each PCI function: "a/mlx5_0", "a/efa_0", or "a/ntb0" and "a/ioat0".
  std::vector<std::string> devices() const;
  // The IPv4 address at which the network expects a host.
  std::string address(std::string_view host) const;

  // In order of first occurrence, with repeats folded.
  std::vector<Finding> findings() const;
  // By its name in report.json: "a.packet_seq_err".
  uint64_t counter(std::string_view name) const;
  // Hands each line of the devices' log to `reader`. Null ends it. The reader may look, but gets an
  // Error if it acts on a device, time, faults or the log. On a Bench, what it throws comes out of
  // the call that led to the line, once that call has done its work.
  void Log(std::function<void(const LogLine&)> reader);

  // As `weft ctl fault` and `weft ctl clear`.
  void Inject(std::string_view fault);
  void ClearFaults();

  class Parts;  // The library's own.

 protected:
  Fabric(const Scenario& scenario, bool owns_kernel);
  ~Fabric();

  Parts& parts() const { return *parts_; }

 private:
  std::unique_ptr<Parts> parts_;
};

}  // namespace weft::api
