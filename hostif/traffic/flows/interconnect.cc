#include "hostif/traffic/flows/interconnect.h"

#include <algorithm>

namespace weft::traffic {

Interconnect::Port::Port(Interconnect& owner)
    : egress_free(owner.simulation_, [this, &owner] { owner.SendBlock(*this, free_at); }),
      arriving(owner.simulation_, owner.arrived_) {}

void Interconnect::Send(const Ticket& ticket, uint32_t from, uint32_t to, uint64_t bytes) {
  Port& port = PortOf(from);
  port.sending.Push({ticket, to, bytes});
  if (!port.egress_free.armed()) SendBlock(port, std::max(port.free_at, ticket.start));
}

// A busy receiver holds its sender back.
void Interconnect::SendBlock(Port& port, const Time& from) {
  constexpr uint64_t kBlockBytes = 64 << 10;
  if (port.sending.empty()) return;
  Transfer transfer = port.sending.Pop();
  Port& receiver = PortOf(transfer.to);
  const uint64_t bytes = std::min(transfer.bytes_left, kBlockBytes);
  receiver.ingress_free = std::max(receiver.ingress_free, from) + config_.rate.TimeFor(bytes);
  port.free_at = receiver.ingress_free;
  port.egress_free.At(port.free_at);
  transfer.bytes_left -= bytes;
  if (transfer.bytes_left != 0) {
    port.sending.Push(transfer);
  } else {
    receiver.arriving.Push(receiver.ingress_free + config_.delay, transfer.ticket);
  }
}

}  // namespace weft::traffic
