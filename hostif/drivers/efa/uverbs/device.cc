#include "hostif/drivers/efa/uverbs/device.h"

#include <endian.h>

#include <algorithm>
#include <bit>

#include "hostif/drivers/efa/uverbs/provider.h"
#include "model/devices/efa/counters.h"

namespace weft::process::efa {
namespace {

using model::Capabilities;

uverbs::Identity IdentityOf(model::Nic& nic, uint32_t index) {
  return {.name = fmt::format("efa_{}", index),
          .place = nic.name(),
          .index = index,
          .driver = RDMA_DRIVER_EFA,
          .abi_version = EFA_UVERBS_ABI_VERSION,
          .module = "efa",
          .guid = nic.config().mac.eui64(),
          .firmware = "",
          .completion_vectors = uverbs::CompletionVectors(Capabilities::kEqs),
          .pci = nic.function().description(),
          .interface = nullptr,
          .node_type = IBV_NODE_UNSPECIFIED};
}

}  // namespace

Errno Device::ErrnoOf(model::Status status) {
  switch (status) {
    case model::Status::kOk:
      return 0;
    case model::Status::kNoResources:
      return Reported(ENOMEM);
    case model::Status::kUnsupported:
      return Reported(EOPNOTSUPP);
    default:
      return Reported(EINVAL);
  }
}

Device::Device(Kernel& kernel, model::Nic& nic, uint32_t index)
    : uverbs::Device(kernel, IdentityOf(nic, index)),
      nic_(nic),
      rings_(kernel.memory, kernel.announce),
      driver_(kernel.simulation, nic, &rings_) {
  nic.OnFailure([this] {
    Unregister();
    if (nic_.function().removed()) ProbeWhenBack();
  });
}

Task<Done> Device::Probe() {
  if ((co_await driver_.Start(nic_.config().limits.cqs)).ok()) Register();
  co_return Done{};
}

ib_uverbs_ex_query_device_resp Device::QueryDevice() const {
  const model::Limits& limits = nic_.config().limits;
  return {.base = {.node_guid = htobe64(identity().guid),
                   .max_mr_size = std::min(limits.pages, Capabilities::kRegionPages) * kPageBytes,
                   .page_size_cap = Capabilities::kPageSizes,
                   .vendor_id = identity().pci.vendor,
                   .vendor_part_id = identity().pci.device,
                   .hw_ver = identity().pci.subsystem,
                   .max_qp = limits.qps,
                   .max_qp_wr = Capabilities::kSendDepth,
                   .max_sge = Capabilities::kSendSegments,
                   .max_sge_rd = Capabilities::kRdmaSegments,
                   .max_cq = limits.cqs,
                   .max_cqe = Capabilities::kCqDepth,
                   .max_mr = limits.keys,
                   .max_pd = limits.pds,
                   .max_ah = limits.ahs,
                   .max_pkeys = 1,
                   .phys_port_cnt = 1}};
}

// The driver says the same whatever the link does: up, with four lanes of 25 Gb/s.
ib_uverbs_query_port_resp Device::QueryPort() const {
  constexpr uint8_t kEdr = 32;
  const uint32_t longest = nic_.config().max_send_bytes();
  const auto mtu =
      static_cast<uint8_t>(std::min<uint32_t>(std::bit_width(longest >> 8), IBV_MTU_4096));
  return {.max_msg_sz = longest,
          .gid_tbl_len = 1,
          .pkey_tbl_len = 1,
          .state = IBV_PORT_ACTIVE,
          .max_mtu = mtu,
          .active_mtu = mtu,
          .lmc = 1,
          .max_vl_num = 1,
          .active_width = uverbs::kFourLanes,
          .active_speed = kEdr,
          .phys_state = uverbs::kPhysicallyUp,
          .link_layer = IBV_LINK_LAYER_UNSPECIFIED};
}

std::optional<uverbs::Gid> Device::GidAt(uint32_t index) const {
  if (index != 0) return std::nullopt;
  return uverbs::Gid{nic_.config().gid(), IB_UVERBS_GID_TYPE_IB};
}

uverbs::NamedCounters Device::HardwareCounters() const {
  return uverbs::FirstCounters(nic_.counters(), model::kSysfsCounters);
}

std::vector<uverbs::BoundFunction> Device::Functions() const {
  return {{nic_.function(), identity().module}};
}

std::vector<uverbs::Attribute> Device::Attributes() const {
  return {{"node_desc", [] { return std::string(); }}};
}

std::unique_ptr<uverbs::Provider> Device::NewProvider(uverbs::Context& context) {
  return std::make_unique<Provider>(*this, context);
}

}  // namespace weft::process::efa
