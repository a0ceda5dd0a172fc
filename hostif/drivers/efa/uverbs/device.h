// The EFA as an RDMA device: what the efa driver makes of it.
#pragma once

#include "hostif/drivers/efa/driver.h"
#include "hostif/drivers/efa/uverbs/ring_bus.h"
#include "hostif/process/uverbs/device.h"

namespace weft::process::efa {

namespace model = ::weft::efa;

// It has no network interface, no connection manager and no port events. Nor does its driver
// recover from a fatal error, but one that returns to its slot is probed again.
class Device : public uverbs::Device {
 public:
  // As in Linux: the timeout of a command, its errno, and the errno of each failure.
  static constexpr double kCommandSeconds = 30;
  static constexpr Errno kTimedOut = ETIME;
  static constexpr Errno kAborted = kTimedOut;
  using Status = model::Status;
  static Errno ErrnoOf(Status status);

  Device(Kernel& kernel, model::Nic& nic, uint32_t index);

  ib_uverbs_ex_query_device_resp QueryDevice() const override;
  ib_uverbs_query_port_resp QueryPort() const override;
  std::optional<uverbs::Gid> GidAt(uint32_t index) const override;
  uverbs::NamedCounters HardwareCounters() const override;
  std::vector<uverbs::BoundFunction> Functions() const override;
  std::vector<uverbs::Attribute> Attributes() const override;
  std::unique_ptr<uverbs::Provider> NewProvider(uverbs::Context& context) override;
  void SendMad(ByteView /*mad*/, const uverbs::Path& /*path*/) override {}

  driver::EfaDriver& driver() { return driver_; }
  RingBus& rings() { return rings_; }

 private:
  Task<Done> Probe() override;
  model::Nic& nic_;
  RingBus rings_;
  driver::EfaDriver driver_;
};

}  // namespace weft::process::efa
