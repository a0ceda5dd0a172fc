// An open uverbs file, and the three ways in which a command reaches it.
#pragma once

#include <rdma/rdma_user_ioctl_cmds.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "hostif/process/uverbs/operation.h"
#include "tests/fuzz/kernels.h"

namespace weft::fuzz {

class VerbsContext {
 public:
  // Both parts are zeros unless the command has succeeded.
  struct Answer {
    template <typename T = uint32_t>
    T Common() const {
      return process::FromBytes<T>(common);
    }
    template <typename T>
    T OfProvider() const {
      return process::FromBytes<T>(provider);
    }

    std::vector<uint8_t> common;
    std::vector<uint8_t> provider;
  };

  VerbsContext(HostKernel& host, Program& program, Input& input);

  HostKernel& host() const { return host_; }
  Program& program() const { return program_; }
  int file() const { return file_; }

  // The address of the response is filled in, and any part may be damaged.
  Answer Run(uint32_t command, ByteView request, ByteView provider_request = {});
  // One of the common methods that take no argument.
  void RunMethod(uint16_t object, uint16_t method, ByteView provider_request = {});
  // One of the provider's methods. `words` go to its attributes in the order of its table, and
  // `input` to the one of any length. An occasional attribute with no word is mostly left out.
  // Returns its handle, and its other output.
  struct Made {
    uint32_t handle = 0;
    Block output;
  };
  Made RunProviderMethod(uint16_t object, uint16_t method,
                         std::initializer_list<std::optional<uint64_t>> words, ByteView input = {});
  // Any operation of the kernel's tables, with small numbers for arguments.
  void RunAny();
  // The calls of the preloaded library, and what sysfs or a finding would show.
  void AskAside(uint32_t qp);

 private:
  struct Call {
    std::vector<uint8_t> request;
    std::vector<uint8_t> provider_request;
    Block response;
    std::vector<uint8_t> input = {};
    std::vector<uint16_t> occasional = {};
  };

  const process::uverbs::Operations& Table(bool of_provider) const;
  Call Prepare(ByteView request, ByteView provider_request);
  bool Write(const process::uverbs::WriteForm& form, const Call& call);
  bool InvokeWrite(const process::uverbs::WriteForm& form, const Call& call);
  bool InvokeMethod(const process::uverbs::IoctlForm& form, const Call& call);
  bool Ioctl(uint16_t object, uint16_t method, std::vector<ib_uverbs_attr>& attributes,
             const Call& call, size_t response_bytes);
  ib_uverbs_attr In(uint16_t id, ByteView value);

  HostKernel& host_;
  Program& program_;
  Input& input_;
  int file_;
  const process::uverbs::Operations* of_provider_ = nullptr;
};

}  // namespace weft::fuzz
