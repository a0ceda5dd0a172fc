// Who can make an open file ready, and so who must wake a thread that waits for it.
//
// A pipe, a Unix socket or a terminal that a program has made is marked in its mode, as the
// simulator's own files are. So dup, fork and exec need no care.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include "hostif/process/scheduler/preload/call.h"

namespace weft::preload {

enum class Reach : uint8_t {
  kNone,     // It never makes a call wait: a regular file, or no file at all.
  kRandom,   // Nor does /dev/urandom.
  kHost,     // The simulator has its other end.
  kInside,   // Programs have.
  kNamed,    // Programs may have, or anybody else who knows its name.
  kOutside,  // It was given to the fabric, as its standard streams are.
};

struct OpenFile {
  explicit OpenFile(int descriptor);

  // For a thread that waits for it, and for one that has used it.
  uint8_t wake_on() const;
  uint8_t effects() const;

  // In Linux a call that waits keeps its file, and is not woken if another thread closes that.
  bool StillOpen() const { return OpenFile(descriptor).inode == inode; }

  int descriptor;
  ino_t inode = 0;
  Reach reach = Reach::kNone;
  Mark mark = Mark::kNone;
  bool socket = false;
};

// kInside, kNamed or kOutside.
void SetReach(int descriptor, Reach reach);
inline constexpr mode_t kInsideBit = S_ISUID;

bool IsReady(int descriptor, int16_t events);

// Makes a call on a blocking file return at once. No other thread runs to see that.
template <typename Attempt>
long WithoutBlocking(int descriptor, long flags, Attempt attempt) {
  Raw(SYS_fcntl, descriptor, F_SETFL, flags | O_NONBLOCK);
  const long result = attempt();
  Raw(SYS_fcntl, descriptor, F_SETFL, flags);
  return result;
}

}  // namespace weft::preload
