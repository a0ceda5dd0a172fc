// A fuzzer's bytes, read as a series of choices. Zeros choose what a good driver would do, and an
// input that has run out reads as zeros.
#pragma once

#include <bit>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <string_view>

#include "model/core/field.h"

namespace weft::fuzz {

class Input {
 public:
  Input(const uint8_t* data, size_t size) : rest_(data, size) {}

  bool done() const { return rest_.empty(); }

  uint32_t Below(uint64_t limit);
  bool OneIn(uint32_t times) { return Below(times) == times - 1; }
  // Mostly one at which mistakes tend to lie.
  uint64_t Number();
  // Fewer if the input runs out.
  ByteView Bytes(size_t size);

  template <typename Range>
  auto& Among(Range& range) {
    return *std::next(std::begin(range), Below(std::size(range)));
  }
  template <typename T>
  T OneOf(std::initializer_list<T> values) {
    return Among(values);
  }

  // Changes a few of the numbers of which `bytes` consists.
  void Damage(ByteSpan bytes, std::endian order = std::endian::little);
  void MaybeDamage(uint32_t one_in, ByteSpan bytes, std::endian order = std::endian::little) {
    if (OneIn(one_in)) Damage(bytes, order);
  }

 private:
  uint64_t Take(size_t bytes);

  ByteView rest_;
};

template <typename T>
ByteSpan BytesOf(T& object) {
  return {reinterpret_cast<uint8_t*>(&object), sizeof object};
}

// Ends the run as a failure, unless `holds`.
void Require(bool holds, std::string_view what);

}  // namespace weft::fuzz
