// The processes that share one run. Every rank makes the same calls, in the same order.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "model/core/archive.h"

namespace weft {

// By itself, it is the only rank.
class Ranks {
 public:
  Ranks() = default;
  Ranks(const Ranks&) = delete;
  virtual ~Ranks() = default;

  uint32_t rank() const { return rank_; }
  uint32_t size() const { return size_; }

  // Sends part N to rank N, and puts what rank N has sent in its place, as MPI_Alltoallv does.
  // Throws if a rank is lost.
  virtual void Exchange(std::vector<std::string>& /*parts*/) {}

  // Every rank's value, in order.
  template <typename T>
  std::vector<T> AllGather(T mine) {
    return Collect(std::move(mine), size_);
  }
  // The same at rank 0. Any other gets back only its own.
  template <typename T>
  std::vector<T> Gather(T mine) {
    return Collect(std::move(mine), 1);
  }
  // The value that one rank has given.
  template <typename T>
  T From(uint32_t rank, T value) {
    return T(std::move(AllGather(rank == rank_ ? std::move(value) : T())[rank]));
  }
  uint64_t Sum(uint64_t mine) {
    uint64_t sum = 0;
    for (const uint64_t part : AllGather(mine)) sum += part;
    return sum;
  }

 protected:
  uint32_t rank_ = 0;
  uint32_t size_ = 1;

 private:
  template <typename T>
  std::vector<T> Collect(T mine, uint32_t receivers) {
    std::vector<std::string> parts(size_);
    for (uint32_t rank = 0; rank < receivers; ++rank) {
      if (rank != rank_) Packer{parts[rank]}(mine);
    }
    Exchange(parts);
    std::vector<T> all;
    for (uint32_t rank = 0; rank < size_; ++rank) {
      if (rank != rank_ && rank_ < receivers) all.push_back(Unpacker(parts[rank]).Take<T>());
    }
    all.insert(all.begin() + (rank_ < receivers ? rank_ : 0), std::move(mine));
    return all;
  }
};

}  // namespace weft
