// Bit fields of big-endian hardware structures, read and written within bounds.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>

namespace weft {

using ByteView = std::span<const uint8_t>;
using ByteSpan = std::span<uint8_t>;

// A field of at most 64 bits that spans at most 8 bytes. Bit 0 is the top bit of byte 0, as data
// sheets and RFCs number them.
struct Field {
  uint32_t bit;
  uint32_t width;

  constexpr size_t first_byte() const { return bit / 8; }
  constexpr size_t end_byte() const { return (bit + width + 7) / 8; }
  constexpr uint32_t shift() const { return static_cast<uint32_t>(end_byte() * 8) - bit - width; }
  constexpr uint64_t mask() const { return ~uint64_t{0} >> (64 - width); }
};

// A byte-aligned structure or array inside another. A width of zero means "all the rest".
struct Section {
  uint32_t bit;
  uint32_t width = 0;
};

// A field that lies past the end of `bytes` reads as zero.
template <typename T = uint32_t>
constexpr T Get(ByteView bytes, Field field) {
  if (field.end_byte() > bytes.size()) return T{};
  uint64_t word = 0;
  if (const size_t size = field.end_byte() - field.first_byte();
      !std::is_constant_evaluated() && __builtin_constant_p(size)) {
    // One load, which the compiler does not find in the loop.
    std::memcpy(&word, &bytes[field.first_byte()], size);
    return static_cast<T>(__builtin_bswap64(word) >> (64 - 8 * size + field.shift()) &
                          field.mask());
  }
  for (size_t i = field.first_byte(); i < field.end_byte(); ++i) word = word << 8 | bytes[i];
  return static_cast<T>(word >> field.shift() & field.mask());
}

// A field that lies past the end of `bytes` is not written.
template <typename T>
constexpr void Set(ByteSpan bytes, Field field, T value) {
  if (field.end_byte() > bytes.size()) return;
  uint64_t mask = field.mask() << field.shift();
  uint64_t word = static_cast<uint64_t>(value) << field.shift() & mask;
  for (size_t i = field.end_byte(); i-- > field.first_byte(); mask >>= 8, word >>= 8) {
    bytes[i] = static_cast<uint8_t>((bytes[i] & ~mask) | word);
  }
}

// As much of `size` bytes at `offset` as `bytes` holds.
template <typename Byte>
constexpr std::span<Byte> Clip(std::span<Byte> bytes, size_t offset, size_t size = SIZE_MAX) {
  offset = std::min(offset, bytes.size());
  return bytes.subspan(offset, std::min(size, bytes.size() - offset));
}

constexpr ByteView At(ByteView bytes, Section section) {
  return Clip(bytes, section.bit / 8, section.width == 0 ? SIZE_MAX : section.width / 8);
}
constexpr ByteSpan MutableAt(ByteSpan bytes, Section section) {
  return Clip(bytes, section.bit / 8, section.width == 0 ? SIZE_MAX : section.width / 8);
}

// Copies as much as fits.
constexpr void CopyBytes(ByteView from, ByteSpan to) {
  std::copy_n(from.begin(), std::min(from.size(), to.size()), to.begin());
}

}  // namespace weft
