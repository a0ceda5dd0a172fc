#include "tests/fuzz/input.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace weft::fuzz {

bool Input::NextStep() {
  step_ = {};
  if (later_.empty()) return false;
  step_ = Clip(later_, 1, later_[0]);
  later_ = later_.subspan(1 + step_.size());
  return true;
}

ByteView Input::Bytes(size_t size) {
  const ByteView bytes = Clip(step_, 0, size);
  step_ = step_.subspan(bytes.size());
  return bytes;
}

uint64_t Input::Take(size_t bytes) {
  uint64_t number = 0;
  CopyBytes(Bytes(bytes), BytesOf(number));
  return number;
}

uint32_t Input::Below(uint64_t limit) {
  return limit <= 1 ? 0 : Take((std::bit_width(limit - 1) + 7) / 8) % limit;
}

uint64_t Input::Number() {
  switch (Below(8)) {
    case 0:
      return 0;
    case 1:
      return Below(8);
    case 2:
      return Take(1);
    case 3:
      return Take(2);
    case 4:
      return UINT64_MAX - Below(OneIn(2) ? 4096 : 2);
    case 5:
      return uint64_t{1} << Below(OneIn(2) ? 64 : 32);
    case 6:
      return (uint64_t{1} << Below(64)) - 1;
    default:
      return Take(8);
  }
}

void Input::Damage(ByteSpan bytes, std::endian order) {
  for (uint32_t left = 1 + Below(3); left > 0 && !bytes.empty(); --left) {
    size_t at = Below(bytes.size());
    // Most of a long structure is reserved, and its fields lie near those that are set.
    if (OneIn(2)) {
      while (at + 1 < bytes.size() && bytes[at] == 0) ++at;
    }
    const size_t width = size_t{1} << Below(4);
    const ByteSpan field = Clip(bytes, at - at % width, width);
    if (order == std::endian::big) std::ranges::reverse(field);
    uint64_t value = 0;
    CopyBytes(field, BytesOf(value));
    switch (Below(4)) {
      case 0:
        value ^= uint64_t{1} << Below(8 * width);
        break;
      case 1:
        value += uint64_t{Below(16)} - 8;
        break;
      default:
        value = Number();
    }
    CopyBytes(BytesOf(value), field);
    if (order == std::endian::big) std::ranges::reverse(field);
  }
}

void Require(bool holds, std::string_view what) {
  if (holds) return;
  std::fprintf(stderr, "ERROR: it must hold that %.*s\n", static_cast<int>(what.size()),
               what.data());
  std::abort();
}

}  // namespace weft::fuzz
