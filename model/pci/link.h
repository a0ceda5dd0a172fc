// The time that transactions take on a PCI Express link.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "model/core/parameter.h"
#include "model/core/simulation.h"
#include "model/core/stalls.h"
#include "model/core/units.h"

namespace weft::pci {

struct WEFT_BLOCK(PcieTiming) LinkConfig {
  // Generation 1 to 5 and lanes. A 100 Gb/s ConnectX-5 is a Gen 3 x16 card.
  uint32_t generation = 3;
  uint32_t lanes = 16;
  // The most data in one write or completion. Xeon root ports offer 256 bytes.
  Bytes max_payload WEFT_PARAMETER(Bytes(128), KiB(4)) = Bytes(256);
  // The most data that one read asks for: the standard's default.
  Bytes max_read_request WEFT_PARAMETER(Bytes(128), KiB(4)) = Bytes(512);
  // Framing, sequence number, four-word header and LCRC of a packet, from the standard.
  Bytes packet_overhead WEFT_PARAMETER(Bytes(0), KiB(1)) = Bytes(24);
  // The share of the link left by acknowledgements, flow-control updates and clock compensation.
  // Fitted to a card's bandwidth in a Gen 3 x8 slot.
  double efficiency WEFT_PARAMETER(0.01, 1) = 0.97;
  // One way, between the device's core and the processor's cache. Fitted to small-message latency.
  Time latency WEFT_PARAMETER({}, Seconds(1)) = Nanoseconds(200);
  // What a write by the processor takes beyond `latency`, to leave its write-combining buffer.
  // Fitted to the latency of reads over that of writes.
  Time doorbell_latency WEFT_PARAMETER({}, Seconds(1)) = Nanoseconds(75);
  // For the host to look up a read. With two trips, a little under pcie-bench's 550 to 600 ns for
  // 64 bytes on other devices. Fitted to the latency of reads, and of writes that are not inline.
  Time memory_latency WEFT_PARAMETER({}, Seconds(1)) = Nanoseconds(100);
  // Read requests in flight: the device's tags.
  uint32_t outstanding_reads WEFT_PARAMETER(1, 1024) = 128;
  // The host's memory system holds up all transactions once in this time, as when it refreshes or
  // changes its frequency. With `stall`, fitted to the tail of small messages' latency.
  Time stall_interval WEFT_PARAMETER(Microseconds(1), Seconds(3600)) = Microseconds(100);
  // The mean length of that. Zero gives a link with no jitter.
  Time stall WEFT_PARAMETER({}, Seconds(1)) = Nanoseconds(300);
  // Address bits that the device can drive.
  uint32_t dma_bits = 64;

  // In one direction, after line coding.
  Rate rate() const;
  // Of the packets that carry this much data.
  uint64_t WireBytes(uint32_t data_bytes) const;
};

// Each call books the link from now, behind what was booked before, and says when it is over.
class Link {
 public:
  // The seed is for its stalls.
  Link(Simulation& simulation, const LinkConfig& config, uint64_t seed);

  // For functions of one card: from now on they take turns on the other's link.
  void ShareWith(const Link& other) { booked_ = other.booked_; }

  // When the last byte of a posted write by the device reaches memory.
  Time WriteToHost(uint32_t bytes);
  // When the last byte that the device asks for reaches it.
  Time ReadFromHost(uint32_t bytes);
  // When a posted write by the processor reaches the device.
  Time WriteToDevice(uint32_t bytes);
  // When the device could start to send something more.
  const Time& upstream_free() const { return booked_->upstream; }

  // When all that it has sent will have reached memory.
  Time last_write_lands() { return stalls_.After(booked_->upstream + config_.latency); }

  const LinkConfig& config() const { return config_; }

 private:
  // Until when each kind of traffic has the link.
  struct Bookings {
    Time upstream;
    Time completions;
    Time processor;
  };

  Time TimeForPackets(uint32_t data_bytes) const;

  Simulation& simulation_;
  LinkConfig config_;
  Rate rate_;
  Time request_time_;
  Time read_time_;  // Of the completions of a whole request.
  Stalls stalls_;
  std::shared_ptr<Bookings> booked_ = std::make_shared<Bookings>();
  std::vector<Time> tag_free_;
  size_t next_tag_ = 0;
};

}  // namespace weft::pci
