// A careless libibverbs: what it asks of any device, and what its providers add.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "hostif/drivers/common/verbs.h"
#include "tests/fuzz/verbs_context.h"

namespace weft::fuzz {

class Library {
 public:
  struct Qp {
    uint32_t handle = 0;
    uint32_t number = 0;
    uint8_t type = 0;
    uint32_t peer = 0;
    VerbsContext::Answer created;
    // Of mlx5.
    // What the steps to INIT, RTR and RTS must bring, for a type of its own.
    std::optional<std::array<uint32_t, 3>> masks;
    Block rings;
    Block record;
    uint16_t sends = 0;
    uint16_t receives = 0;
  };

  static std::unique_ptr<Library> Open(Make make, HostKernel& host, Program& program, Input& input);
  virtual ~Library() = default;

  // Some more of what a program does: alone, or on a connection.
  void Act();
  void ActWith(Library& peer);

 protected:
  static constexpr uint32_t kDepth = 16;
  static constexpr uint32_t kQkey = 0x1111;

  Library(HostKernel& host, Program& program, Input& input)
      : context_(host, program, input), program_(program), input_(input) {}

  virtual std::vector<uint8_t> ContextRequest() = 0;
  virtual std::vector<uint8_t> CqRequest() = 0;
  // Also chooses the QP's type.
  virtual std::vector<uint8_t> QpRequest(Qp& qp, ib_uverbs_ex_create_qp& wanted) = 0;
  virtual void PostReceive(Qp& qp) = 0;
  virtual void PostSend(Qp& qp, const driver::Segment& remote) = 0;
  // What only this provider does.
  virtual void Specialise() = 0;

  template <typename T>
  static std::vector<uint8_t> Bytes(T value) {
    return {BytesOf(value).begin(), BytesOf(value).end()};
  }
  template <typename T>
  VerbsContext::Answer Run(uint32_t command, T request, ByteView provider_request = {}) {
    return context_.Run(command, BytesOf(request), provider_request);
  }
  driver::Segment Segment();
  void MakeCq();
  Qp& MakeQp();
  // All zeros if there is none.
  Qp SomeQp();
  // Into the context's file, perhaps damaged.
  void Store(uint64_t offset, ByteSpan bytes);

  VerbsContext context_;
  Program& program_;
  Input& input_;
  uint32_t pd_ = 0;
  VerbsContext::Answer cq_;
  VerbsContext::Answer ah_;
  std::vector<Qp> qps_;

 private:
  void Start();
  // Makes a QP here and one at `peer`, and connects them.
  void Connect(Library& peer);
  void Register();
  void ChangeRegion();
  void Move(const Qp& qp, uint8_t state, const net::IpAddress& to);
  void MakeAh(const net::IpAddress& to);
  uint8_t GidIndex() const;
  net::IpAddress Gid() const;

  Block data_;
  uint32_t region_ = 0;
  uint32_t key_ = 0;
};

}  // namespace weft::fuzz
