// An RDMA device with one port, as the rest of the kernel sees it. A provider implements this.
#pragma once

#include <infiniband/verbs.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/ib_user_verbs.h>
#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hostif/drivers/common/task.h"
#include "hostif/process/syscalls/kernel.h"
#include "hostif/process/uverbs/cm_counters.h"
#include "hostif/process/uverbs/history.h"
#include "model/core/counters.h"
#include "model/core/timer.h"
#include "model/net/address.h"
#include "model/pci/description.h"

namespace weft::pci {
class Function;
}  // namespace weft::pci

namespace weft::process::uverbs {

class Context;
class Provider;

inline constexpr uint8_t kPort = 1;
inline constexpr uint16_t kDefaultPkey = 0xffff;

// InfiniBand's codes for the lanes of a port's link, and for its physical state.
inline constexpr uint8_t kOneLane = 1;
inline constexpr uint8_t kFourLanes = 2;
inline constexpr uint8_t kPhysicallyDisabled = 3;
inline constexpr uint8_t kPhysicallyUp = 5;

// Linux gives a card one for each processor, as far as the card has them.
uint32_t CompletionVectors(uint32_t of_card);

struct Identity {
  std::string name;   // "mlx5_0"
  std::string place;  // In findings.
  uint32_t index;     // Among all of the host's devices.
  rdma_driver_id driver;
  uint32_t abi_version;
  std::string_view module;  // The kernel module that would drive it.
  uint64_t guid;
  std::string firmware;
  uint32_t completion_vectors;
  pci::Description pci;
  const Interface* interface;  // Null if it has none, and so no connection manager.
  ibv_node_type node_type = IBV_NODE_CA;
};

struct Gid {
  net::IpAddress address;
  ib_uverbs_gid_type type;
};

// How packets reach a peer.
struct Path {
  net::IpAddress destination;
  net::MacAddress mac;
  uint8_t gid_index = 0;
  uint8_t hop_limit = kHopLimit;
  uint8_t traffic_class = 0;
  uint8_t service_level = 0;
  uint32_t flow_label = 0;
};

// A management datagram, which lasts for the call that brings it.
struct Mad {
  ByteView bytes;
  net::IpAddress source;
  Gid destination;
  uint8_t traffic_class;
};

// A file of sysfs that only this kind of device has, by its path from the device's directory.
struct Attribute {
  std::string path;
  std::function<std::string()> show;
};

struct BoundFunction {
  pci::Function& function;
  std::string_view module;  // The kernel module that would drive it.
};

struct NamedCounter {
  std::string name;
  uint64_t value;
};
using NamedCounters = std::vector<NamedCounter>;

NamedCounters FirstCounters(const CounterView& counters, size_t count);

// What the driver of an Ethernet card tells the network stack and ethtool.
struct EthernetStatus {
  std::string_view board_id;
  std::span<const uint32_t> link_modes;  // ETHTOOL_LINK_MODE_
  uint32_t max_mtu;
  uint64_t link_downs;
  uint64_t crc_errors;
  uint64_t missed_packets;
};

class Device {
 public:
  struct Handlers {
    // The device was registered or unregistered.
    std::function<void()> presence_changed;
    std::function<void(const Mad&)> mad;
  };

  Device(Kernel& kernel, Identity identity) : kernel_(kernel), identity_(std::move(identity)) {}
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  // Calls `probed` once, whether or not the device came up.
  void Start(std::function<void()> probed);
  // The kernel forgets it, and gives up any probe. Start() finds it again.
  void PowerOff();
  virtual ib_uverbs_ex_query_device_resp QueryDevice() const = 0;
  virtual ib_uverbs_query_port_resp QueryPort() const = 0;
  virtual std::optional<Gid> GidAt(uint32_t index) const = 0;
  virtual NamedCounters HardwareCounters() const = 0;
  // Those that ethtool shows.
  virtual NamedCounters InterfaceCounters() const { return {}; }
  // Nothing unless it is an Ethernet card.
  virtual std::optional<EthernetStatus> QueryEthernet() const { return std::nullopt; }
  // All that it puts on the PCI bus. The RDMA device belongs to the first.
  virtual std::vector<BoundFunction> Functions() const = 0;
  virtual std::vector<Attribute> Attributes() const = 0;
  virtual std::unique_ptr<Provider> NewProvider(Context& context) = 0;
  // Through QP 1.
  virtual void SendMad(ByteView mad, const Path& path) = 0;

  Kernel& kernel() const { return kernel_; }
  const Identity& identity() const { return identity_; }
  bool present() const { return present_; }
  std::string node_name() const { return "uverbs" + std::to_string(identity_.index); }
  dev_t device_number() const;
  std::optional<uint8_t> IndexOf(const Gid& gid) const;

  const CmCounters& cm_counters() const { return cm_counters_; }

  Handlers& handlers() { return handlers_; }
  History& history() { return history_; }
  // Each context lists itself here.
  std::vector<Context*>& contexts() { return contexts_; }
  const std::vector<Context*>& contexts() const { return contexts_; }

  // Records that a program asked for `what`, and returns the errno for that.
  Errno Refuse(std::string_view what, Errno error = EOPNOTSUPP) const;
  void ReportUnresolved(const net::IpAddress& destination) const;

 protected:
  // Starts the driver, and calls Register() if that succeeds.
  virtual Task<Done> Probe() = 0;
  // A probe begins, so a driver that meant to try again later need not.
  virtual void CancelRecovery() {}
  // For a device that is out of its slot.
  void ProbeWhenBack();
  void Register();
  // Its contexts get a fatal event, and stay dead even if it is registered again.
  void Unregister();
  void AnnouncePort(bool active);
  // A driver passes each datagram of QP 1 to one of these.
  void CountSentMad(ByteView mad) { cm_counters_.CountSent(mad); }
  void DeliverMad(const Mad& mad);

 private:
  Task<Done> ProbeThen(std::function<void()> probed);

  Kernel& kernel_;
  Identity identity_;
  bool present_ = false;
  Handlers handlers_;
  CmCounters cm_counters_;
  History history_{kernel_};
  std::vector<Context*> contexts_;
  std::unique_ptr<TaskGroup> probes_ = std::make_unique<TaskGroup>();
  Timer hotplug_{kernel_.simulation, [this] { Start([] {}); }};
};

using Devices = std::vector<std::unique_ptr<Device>>;

}  // namespace weft::process::uverbs
