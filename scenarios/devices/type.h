// The registry of device types. Generic code knows a device only through these and device.h.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hostif/traffic/flows/flow_check.h"
#include "model/core/findings.h"

namespace weft::scenarios {

class Block;
class Device;
class DevicePlan;
struct DeviceSite;
struct Draft;
struct Plan;

struct DeviceType {
  // Of its block in a host, and for --device.
  std::string_view name;
  // With its article: "an EFA".
  std::string_view noun;
  // Makes one with the default settings.
  std::shared_ptr<DevicePlan> (*make)();
  // Further names for --device, each for one of its models.
  std::vector<std::string_view> models = {};
  // Reads what depends on the rest of the scenario, once it is known what each host runs.
  void (*settle)(Draft& draft) = nullptr;

  std::span<const std::string_view> counters;
  // How many of those, from the first, a program finds in sysfs.
  size_t sysfs_counters = 0;
  std::vector<std::string_view> (*commands)() = nullptr;
  // The kinds that it declares itself.
  std::vector<std::span<const FindingKind>> findings;

  // Without RDMA it is only a port for a guest's virtio card or a TAP.
  bool rdma = true;
  // It belongs to no host, and its blocks stand at the top of the scenario.
  bool standalone = false;
  // Its driver makes a network interface, so a host can have several, and a VLAN.
  bool ethernet_queues = false;
  // If not empty, its link is a PCI Express cable to another of its type, and this block gives its
  // host the far end too.
  std::string_view far_end_block;
  struct Function {
    std::string_view suffix;        // Tells it apart in the name of its vfio-user socket.
    std::optional<uint8_t> number;  // If it shares a slot.
  };
  std::vector<Function> functions = {{}};
  // Its guest drivers are not in Debian's kernel, so Weft builds them.
  bool built_modules = false;

  bool cabled() const { return !far_end_block.empty(); }
  std::shared_ptr<DevicePlan> Make() const;
};

// One device of a scenario, with its settings.
class DevicePlan {
 public:
  virtual ~DevicePlan() = default;

  virtual std::shared_ptr<DevicePlan> Copy() const = 0;
  // Amends the settings from the block of its host, its card or its generated network.
  virtual void Read(const Block& holder) = 0;
  virtual std::unique_ptr<Device> Build(const DeviceSite& site) const = 0;

  // With one of its type's `models`.
  virtual void SetModel(std::string_view /*name*/) {}
  // Takes a later model, if its own is too slow for such a link.
  virtual void FitTo(Rate /*link*/) {}
  // Takes away what only a busy network or chance would cost it: congestion control, and jitter.
  virtual void MakeIdeal() {}

  virtual uint32_t mtu() const = 0;
  // The rate of its link, unless the scenario gives another.
  virtual std::optional<Rate> default_rate() const { return std::nullopt; }
  // If its own port caps the rate of its link.
  virtual std::optional<Rate> max_rate() const { return std::nullopt; }
  // The provider of rdma-core that drives it.
  virtual std::string_view provider() const { return {}; }
  // The modules that a guest loads for it, each as "NAME [PARAMETER=VALUE]...".
  virtual std::vector<std::string> guest_drivers() const { return {}; }

  // Sets the transport of a flow from this device to another of its type, or refuses the flow.
  virtual std::optional<traffic::FlowProblem> Accept(traffic::Flow& flow, const Plan& plan) const;
  // How long the flow's QPs may go on retrying before they give up.
  virtual double SecondsOfRetries(const traffic::Flow& flow) const;

  const DeviceType* type = nullptr;
  // None if the type is standalone.
  std::optional<uint32_t> host;
  // Its nodes of the network.
  std::vector<uint32_t> ports;
  // It is a function of the card before it in its host.
  bool second_port = false;
  // What the scenario wrote for it and its processor. Devices of one type with the same are alike.
  std::string settings;
};

template <typename Self>
class DevicePlanOf : public DevicePlan {
 public:
  static std::shared_ptr<DevicePlan> Make() { return std::make_shared<Self>(); }
  std::shared_ptr<DevicePlan> Copy() const final {
    return std::make_shared<Self>(static_cast<const Self&>(*this));
  }

 private:
  friend Self;
  DevicePlanOf() = default;
};

// A type is registered by a constant of this class, in a library that `:all` links.
class DeviceRegistration {
 public:
  explicit DeviceRegistration(DeviceType type);

  const DeviceType type;
};

inline constexpr std::string_view kDefaultDevice = "roce";

// In the order of their names.
const std::vector<const DeviceType*>& DeviceTypes();
// By its own name or that of a model. Null if there is none.
const DeviceType* FindDeviceType(std::string_view name);
// With the default settings of the type or the model, which must exist.
std::shared_ptr<DevicePlan> MakeDevice(std::string_view name);

}  // namespace weft::scenarios
