// What a library that carries sockets over raw queues asks of the card and of its driver.
#include <arpa/inet.h>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "tests/programs/direct.h"

namespace weft::test {
namespace {

constexpr uint16_t kOffloadedPort = 7001;
constexpr uint16_t kKernelsPort = 7002;
constexpr uint8_t kGroupMac[] = {0x01, 0x00, 0x5e, 0x04, 0x04, 0x04};
constexpr uint32_t kGroup = 0xe004'0404;

struct [[gnu::packed]] Datagram {
  ether_header ethernet;
  iphdr ip;
  udphdr udp;
  char data[18];
};

void SayMapped(const char* what, const Rig& rig, off_t page, size_t pages) {
  void* mapped = mmap(nullptr, pages * kPage, PROT_WRITE, MAP_SHARED, rig.context->cmd_fd,
                      page * off_t{kPage});
  SayStatus(what, mapped == MAP_FAILED ? errno : 0);
}

void Probe() {
  const Rig rig;
  SayMapped("contiguous pages", rig, 1 << 8 | 12, 1);
  SayMapped("pages of an unknown kind", rig, 200 << 8, 1);
  mlx5dv_devx_uar* uar = mlx5dv_devx_alloc_uar(rig.context, MLX5DV_UAR_ALLOC_TYPE_BF);
  SayMade("a BlueFlame page", uar);
  SayMapped("that page and the next", rig, uar->mmap_off / off_t{kPage}, 2);
  ibv_device_attr device{};
  ibv_query_device(rig.context, &device);
  Say("max_qp_wr", "%d", device.max_qp_wr);
  for (const char* name : {"igmp_max_memberships", "igmp_max_msf"}) {
    int value = 0;
    std::ifstream(std::string("/proc/sys/net/ipv4/") + name) >> value;
    Say(name, "%d", value);
  }
}

ibv_qp* StartRawQp(const Rig& rig) {
  ibv_qp* qp = rig.NewQp(IBV_QPT_RAW_PACKET);
  Change init{{.qp_state = IBV_QPS_INIT, .port_num = 1}, IBV_QP_STATE | IBV_QP_PORT};
  Require(init.ApplyTo(qp) == 0 && MoveTo(qp, IBV_QPS_RTR) == 0 && MoveTo(qp, IBV_QPS_RTS) == 0,
          "ibv_modify_qp");
  return qp;
}

void Steer(ibv_qp* qp) {
  struct {
    ibv_flow_attr flow{.size = sizeof(*this), .priority = 1, .num_of_specs = 3, .port = 1};
    ibv_flow_spec_eth ethernet{.type = IBV_FLOW_SPEC_ETH, .size = sizeof ethernet};
    ibv_flow_spec_ipv4 ip{.type = IBV_FLOW_SPEC_IPV4, .size = sizeof ip};
    ibv_flow_spec_tcp_udp udp{.type = IBV_FLOW_SPEC_UDP, .size = sizeof udp};
  } rule;
  memcpy(rule.ethernet.val.dst_mac, kGroupMac, sizeof kGroupMac);
  memset(rule.ethernet.mask.dst_mac, 0xff, sizeof kGroupMac);
  rule.ip.val.dst_ip = htonl(kGroup);
  rule.ip.mask.dst_ip = UINT32_MAX;
  rule.udp.val.dst_port = htons(kOffloadedPort);
  rule.udp.mask.dst_port = UINT16_MAX;
  Require(ibv_create_flow(qp, &rule.flow) != nullptr, "ibv_create_flow");
}

// The card fills in both checksums.
void Send(Rig& rig, uint16_t port) {
  Datagram datagram{.ethernet = {.ether_shost = {2}, .ether_type = htons(ETHERTYPE_IP)},
                    .ip = {.ihl = sizeof(iphdr) / 4,
                           .version = 4,
                           .tot_len = htons(sizeof(Datagram) - sizeof(ether_header)),
                           .ttl = 1,
                           .protocol = IPPROTO_UDP,
                           .saddr = inet_addr("198.18.0.9"),
                           .daddr = htonl(kGroup)}};
  memcpy(datagram.ethernet.ether_dhost, kGroupMac, sizeof kGroupMac);
  datagram.udp.dest = htons(port);
  datagram.udp.len = htons(sizeof datagram.udp + sizeof datagram.data);
  memcpy(rig.memory, &datagram, sizeof datagram);
  ibv_send_wr request = rig.Request(IBV_WR_SEND, sizeof datagram);
  request.send_flags |= IBV_SEND_IP_CSUM;
  Require(Rig::Post(rig.near, request) == 0 && rig.Wait().status == IBV_WC_SUCCESS, "a send");
}

}  // namespace

void KernelBypass() {
  // libmlx5 then tries huge pages and the driver's contiguous pages, before ordinary ones.
  for (const char* name : {"MLX_QP_ALLOC_TYPE", "MLX_CQ_ALLOC_TYPE"}) setenv(name, "ALL", 1);
  Probe();

  Rig receiver;
  ibv_qp* qp = StartRawQp(receiver);
  Steer(qp);
  for (int i = 0; i < 2; ++i) Rig::PostReceive(qp, receiver.Part(0, kPage));
  Rig sender;
  sender.near = StartRawQp(sender);
  Send(sender, kKernelsPort);
  Send(sender, kOffloadedPort);
  const ibv_wc received = receiver.Wait();
  Datagram datagram{};
  memcpy(&datagram, receiver.memory, sizeof datagram);
  Say("steered", "%u bytes for port %u, checksums %s", received.byte_len, ntohs(datagram.udp.dest),
      (received.wc_flags & IBV_WC_IP_CSUM_OK) != 0 ? "right" : "wrong");
}

}  // namespace weft::test
