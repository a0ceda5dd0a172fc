#include "hostif/drivers/ntrdma/uverbs/device.h"

#include <endian.h>

#include "hostif/drivers/ntrdma/uverbs/provider.h"

namespace weft::process::ntrdma {
namespace {

constexpr uint32_t kRxeAbiVersion = 2;
constexpr uint32_t kIntelOui = 0x001b21;
constexpr uint32_t kGids = 2;
// Reads are not limited. This is what programs are told.
constexpr uint32_t kReads = 16;
// The nearest that InfiniBand's codes come to a PCI Express link: 4 lanes of 14 Gb/s.
constexpr uint8_t kFdr = 16;

uverbs::Identity IdentityOf(const Kernel& kernel, ntb::Bridge& bridge, const Interface& interface,
                            uint32_t index, bool stock_provider) {
  const std::string name = fmt::format("ntrdma_{}", index);
  return {.name = name,
          .place = kernel.name + "/" + name,
          .index = index,
          .driver = stock_provider ? RDMA_DRIVER_RXE : RDMA_DRIVER_UNKNOWN,
          .abi_version = kRxeAbiVersion,
          .module = "ntb_hw_intel",
          .guid = interface.mac.eui64(),
          .firmware = "0.0.0",
          .completion_vectors = 1,
          .pci = bridge.function().description(),
          .interface = &interface};
}

}  // namespace

Device::Device(Kernel& kernel, ntb::Uncore& uncore, const driver::Config& config,
               const Interface& interface, uint32_t index)
    : uverbs::Device(kernel,
                     IdentityOf(kernel, uncore.bridge, interface, index, config.stock_provider)),
      uncore_(uncore),
      driver_(kernel.simulation, identity().place, uncore, config) {
  driver_.handlers() = {
      .link_change = [this](bool up) { AnnouncePort(up); },
      .mad =
          [this](const driver::Mad& mad) {
            DeliverMad(
                {mad.bytes, {mad.source}, {{mad.destination}, IB_UVERBS_GID_TYPE_ROCE_V2}, 0});
          }};
}

// The device is there even if its link is not.
Task<Done> Device::Probe() {
  co_await driver_.Start();
  Register();
  co_return Done{};
}

ib_uverbs_ex_query_device_resp Device::QueryDevice() const {
  constexpr uint32_t kFlags = IB_UVERBS_DEVICE_PORT_ACTIVE_EVENT | IB_UVERBS_DEVICE_SYS_IMAGE_GUID;
  return {.base = {.node_guid = htobe64(identity().guid),
                   .sys_image_guid = htobe64(identity().guid),
                   .max_mr_size = driver_.config().memory.count(),
                   .page_size_cap = ~(kPageBytes - 1),
                   .vendor_id = kIntelOui,
                   .vendor_part_id = identity().pci.device,
                   .hw_ver = identity().pci.revision,
                   .max_qp = kMaxObjects,
                   .max_qp_wr = kMaxRequests,
                   .device_cap_flags = kFlags,
                   .max_sge = driver::Limits::kSegments,
                   .max_sge_rd = driver::Limits::kSegments,
                   .max_cq = kMaxObjects,
                   .max_cqe = kMaxCompletions,
                   .max_mr = kMaxObjects,
                   .max_pd = kMaxObjects,
                   .max_qp_rd_atom = kReads,
                   .max_res_rd_atom = kReads * kMaxObjects,
                   .max_qp_init_rd_atom = kReads,
                   .atomic_cap = IBV_ATOMIC_NONE,
                   .max_pkeys = 1,
                   .phys_port_cnt = 1},
          .device_cap_flags_ex = kFlags};
}

ib_uverbs_query_port_resp Device::QueryPort() const {
  const bool up = driver_.link_up();
  return {.port_cap_flags = IB_UVERBS_PCF_CM_SUP | IB_UVERBS_PCF_IP_BASED_GIDS,
          .max_msg_sz = driver::Limits::kMessageBytes,
          .gid_tbl_len = kGids,
          .pkey_tbl_len = 1,
          .state = static_cast<uint8_t>(up ? IBV_PORT_ACTIVE : IBV_PORT_DOWN),
          .max_mtu = IBV_MTU_4096,
          .active_mtu = IBV_MTU_4096,
          .active_width = uverbs::kFourLanes,
          .active_speed = kFdr,
          .phys_state = up ? uverbs::kPhysicallyUp : uverbs::kPhysicallyDisabled,
          .link_layer = IBV_LINK_LAYER_ETHERNET,
          .flags = IB_UVERBS_QPF_GRH_REQUIRED};
}

// As SoftRoCE has them in a guest. They name the hosts, and no more: there is only one peer.
std::optional<uverbs::Gid> Device::GidAt(uint32_t index) const {
  if (index >= kGids) return std::nullopt;
  const Interface& interface = *identity().interface;
  return uverbs::Gid{index == 0 ? net::IpAddress::LinkLocal(interface.mac) : interface.address,
                     IB_UVERBS_GID_TYPE_ROCE_V2};
}

uverbs::NamedCounters Device::HardwareCounters() const {
  const CounterView counters = uncore_.bridge.counters();
  return uverbs::FirstCounters(counters, counters.names.size());
}

std::vector<uverbs::BoundFunction> Device::Functions() const {
  std::vector<uverbs::BoundFunction> functions{{uncore_.bridge.function(), identity().module}};
  for (ntb::ioat::Engine& engine : uncore_.engines)
    functions.push_back({engine.function(), "ioatdma"});
  return functions;
}

std::vector<uverbs::Attribute> Device::Attributes() const {
  return {
      {"node_desc", [this] { return kernel().name + " " + identity().name; }},
      {"link_state", [this] { return std::to_string(static_cast<int>(driver_.link_state())); }}};
}

std::unique_ptr<uverbs::Provider> Device::NewProvider(uverbs::Context& context) {
  return std::make_unique<Provider>(*this, context);
}

void Device::SendMad(ByteView mad, const uverbs::Path& path) {
  driver::Mad message{.source = GidAt(path.gid_index).value_or(uverbs::Gid{}).address.bytes,
                      .destination = path.destination.bytes};
  CopyBytes(mad, message.bytes);
  CountSentMad(mad);
  driver_.Send({message});
}

}  // namespace weft::process::ntrdma
