// The EFA as an RDMA device: what the efa driver makes of it.
#pragma once

#include "hostif/driver/efa_driver.h"
#include "hostif/process/efa/ring_bus.h"
#include "hostif/process/verbs/device.h"

namespace weft::process::efa {

namespace model = ::weft::efa;

// It has no network interface, no connection manager and no port events. Nor does its driver
// recover from a fatal error, but one that returns to its slot is probed again.
class Device : public verbs::Device {
 public:
  // What Linux makes of a command that is not answered, and of one that fails.
  static constexpr double kCommandSeconds = 30;
  static constexpr Errno kTimedOut = ETIME;
  static Errno ErrnoOf(model::Status status);

  Device(Kernel& kernel, model::Nic& nic, uint32_t index);

  void Start(std::function<void()> probed) override;
  ib_uverbs_ex_query_device_resp QueryDevice() const override;
  ib_uverbs_query_port_resp QueryPort() const override;
  std::optional<verbs::Gid> GidAt(uint32_t index) const override;
  CounterView HardwareCounters() const override;
  std::vector<verbs::Attribute> Attributes() const override { return {}; }
  std::unique_ptr<verbs::Provider> NewProvider(verbs::Context& context) override;
  void SendMad(ByteView /*mad*/, const verbs::Path& /*path*/) override {}

  driver::EfaDriver& driver() { return driver_; }
  RingBus& rings() { return rings_; }

 private:
  model::Nic& nic_;
  RingBus rings_;
  driver::EfaDriver driver_;
  Timer hotplug_;
};

}  // namespace weft::process::efa
