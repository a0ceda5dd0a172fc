// The checksum of the admin queue's long entries, and of its answers.
#pragma once

#include <boost/crc.hpp>
#include <cstdint>

#include "model/devices/efa/layout/bits.h"

namespace weft::efa {

// Over all of `entry`, in which `field` counts as zero.
inline uint16_t ChecksumOf(ByteView entry, Bits field) {
  boost::crc_optimal<16, 0x8005, 0xffff, 0xffff, true, true> crc;
  for (size_t i = 0; i < entry.size(); ++i) {
    crc.process_byte(i >= field.byte && i < field.end_byte() ? 0 : entry[i]);
  }
  return crc.checksum();
}

}  // namespace weft::efa
