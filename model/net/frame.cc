#include "model/net/frame.h"

#include <new>
#include <utility>
#include <vector>

namespace weft::net {
namespace {

struct FreeFrame {
  FreeFrame* next;
};

FreeFrame* free_frames = nullptr;

// A frame that is used again would hide its last user's mistakes from the sanitizer.
constexpr bool kRecycled = !__has_feature(address_sanitizer);

// What a switch reads of a frame then lies in one pair of cache lines.
struct alignas(128) Room {
  std::byte bytes[sizeof(Frame)];
};

}  // namespace

void* Frame::operator new(size_t size) {
  constexpr size_t kAtOnce = 64;
  if (!kRecycled) return ::operator new(size);
  if (free_frames == nullptr) {
    static auto& slabs = *new std::vector<std::unique_ptr<Room[]>>;
    Room* rooms = slabs.emplace_back(std::make_unique<Room[]>(kAtOnce)).get();
    for (size_t i = 0; i < kAtOnce; ++i) operator delete(&rooms[i]);
  }
  return std::exchange(free_frames, free_frames->next);
}

void Frame::operator delete(void* memory) {
  if (!kRecycled) return ::operator delete(memory);
  free_frames = new (memory) FreeFrame{free_frames};
}

}  // namespace weft::net
