#include "tests/fuzz/verbs_context.h"

#include <rdma/ib_user_ioctl_cmds.h>

#include <algorithm>

#include "hostif/process/uverbs/context.h"
#include "hostif/process/uverbs/library_refusals.h"

namespace weft::fuzz {
namespace {

namespace uverbs = process::uverbs;
using Kind = uverbs::Binding::Kind;
using process::Append;

constexpr uint16_t kProviderRoom = 128;
constexpr uint16_t kLongestResponse = 2048;

bool IsExtended(const uverbs::WriteForm& form) { return (form.command & uverbs::kExtended) != 0; }

}  // namespace

VerbsContext::VerbsContext(HostKernel& host, Program& program, Input& input)
    : host_(host),
      program_(program),
      input_(input),
      file_(program.Keep(uverbs::Context::Open(host.device(), /*legacy_abi=*/input.OneIn(16)))) {
  const auto& contexts = host.device().contexts();
  if (!contexts.empty()) of_provider_ = &contexts.back()->provider().operations();
}

const uverbs::Operations& VerbsContext::Table(bool of_provider) const {
  static const uverbs::Operations kCommon = [] {
    uverbs::Operations all;
    for (const auto part : {uverbs::DeviceOperations, uverbs::MemoryOperations,
                            uverbs::CompletionOperations, uverbs::QueuePairOperations}) {
      std::ranges::move(part(), std::back_inserter(all));
    }
    return all;
  }();
  return of_provider && of_provider_ != nullptr && !of_provider_->empty() ? *of_provider_ : kCommon;
}

VerbsContext::Call VerbsContext::Prepare(ByteView request, ByteView provider_request) {
  Call call{{request.begin(), request.end()},
            {provider_request.begin(), provider_request.end()},
            program_.Allocate(kLongestResponse + kProviderRoom)};
  std::ranges::fill(call.response.bytes, 0);
  if (input_.OneIn(12)) {
    std::vector<uint8_t>& part = input_.OneIn(2) ? call.request : call.provider_request;
    input_.OneIn(8) ? part.resize(input_.Below(200)) : input_.Damage(part);
  }
  return call;
}

VerbsContext::Answer VerbsContext::Run(uint32_t command, ByteView request,
                                       ByteView provider_request) {
  for (const bool of_provider : {true, false}) {
    for (const uverbs::Operation& operation : Table(of_provider)) {
      const auto form = std::ranges::find(operation.writes, command, &uverbs::WriteForm::command);
      if (form == operation.writes.end()) continue;
      Call call = Prepare(request, provider_request);
      const uint32_t way = input_.Below(3);
      size_t common_bytes = form->response_bytes;
      bool done = false;
      if (way == 2 && operation.ioctl && !form->drops_response_address) {
        common_bytes = kLongestResponse;
        done = InvokeMethod(*operation.ioctl, call);
      } else {
        if (form->response_bytes != 0 && !IsExtended(*form)) {
          CopyBytes(BytesOf(call.response.address), call.request);
        }
        done = way == 0 ? Write(*form, call) : InvokeWrite(*form, call);
      }
      if (!done) return {};
      const ByteSpan provider = call.response.bytes.subspan(common_bytes, kProviderRoom);
      return {{call.response.bytes.data(), provider.data()}, {provider.begin(), provider.end()}};
    }
  }
  return {};
}

void VerbsContext::RunMethod(uint16_t object, uint16_t method, ByteView provider_request) {
  for (const uverbs::Operation& operation : Table(/*of_provider=*/false)) {
    if (operation.ioctl && operation.ioctl->object == object && operation.ioctl->method == method) {
      InvokeMethod(*operation.ioctl, Prepare({}, provider_request));
    }
  }
}

VerbsContext::Made VerbsContext::RunProviderMethod(
    uint16_t object, uint16_t method, std::initializer_list<std::optional<uint64_t>> words,
    ByteView input) {
  for (const uverbs::Operation& operation : Table(/*of_provider=*/true)) {
    if (!operation.ioctl || operation.ioctl->object != object || operation.ioctl->method != method)
      continue;
    std::vector<uint8_t> request(kLongestResponse);
    std::vector<uint16_t> given;
    const std::optional<uint64_t>* word = words.begin();
    for (const uverbs::Binding& binding : operation.ioctl->bindings) {
      if ((binding.kind != Kind::kIn && binding.kind != Kind::kHandleIn) || word == words.end())
        continue;
      if (*word) given.push_back(binding.attribute);
      uint64_t value = (word++)->value_or(0);
      CopyBytes(BytesOf(value), ByteSpan(request).subspan(binding.offset, binding.bytes));
    }
    Call call = Prepare(request, {});
    call.occasional = given;
    call.input.assign(input.begin(), input.end());
    input_.MaybeDamage(8, call.input, std::endian::big);
    InvokeMethod(*operation.ioctl, call);
    const auto handle =
        std::ranges::find(operation.ioctl->bindings, Kind::kHandleOut, &uverbs::Binding::kind);
    const size_t at = handle != operation.ioctl->bindings.end() ? handle->offset : 0;
    return {process::FromBytes<uint32_t>(call.response.bytes.subspan(at)), call.response};
  }
  return {};
}

void VerbsContext::RunAny() {
  const uverbs::Operation& operation = input_.Among(Table(input_.OneIn(3)));
  std::array<uint32_t, 32> words{};
  for (size_t i = 0; i < 12; ++i) words[i] = input_.Below(input_.OneIn(2) ? 16 : 2);
  if (operation.writes.empty()) {
    InvokeMethod(*operation.ioctl, Prepare(BytesOf(words), {}));
  } else {
    const uverbs::WriteForm& form = input_.Among(operation.writes);
    Run(form.command, Clip(BytesOf(words), 0, form.request_bytes));
  }
}

void VerbsContext::AskAside(uint32_t qp) {
  using process::protocol::LibraryRefusal;
  const auto context = host_.files.Find<uverbs::Context>(process::IdOf(program_.descriptor(file_)));
  if (context == nullptr) return;
  if (input_.OneIn(2)) {
    const uint64_t page = input_.Below(input_.OneOf({16, 256})) << 8 | input_.Below(4);
    return (void)context->CheckMapping(page * Bus::kPageBytes, input_.Number());
  }
  if (input_.OneIn(4)) {
    for (const uverbs::Attribute& attribute : host_.device().Attributes()) attribute.show();
    host_.device().HardwareCounters();
    host_.device().InterfaceCounters();
    host_.device().Functions();
    for (const auto& [handle, object] : context->objects()) {
      object->Wait();
      if (auto* cq = dynamic_cast<uverbs::Cq*>(object.get())) cq->OnArmingNotice();
    }
    return;
  }
  const auto number = [this] { return static_cast<uint32_t>(input_.Number()); };
  LibraryRefusal refusal{.verb = static_cast<LibraryRefusal::Verb>(input_.Below(7)),
                         .error = input_.OneOf({EINVAL, ENOMEM, EOPNOTSUPP, 0, -1}),
                         .qp = qp,
                         .requests = {number(), number()},
                         .segments = {number(), number()},
                         .inline_bytes = number(),
                         .qp_type = input_.Below(12),
                         .port = input_.OneOf<uint8_t>({1, 0})};
  program_.Call({.address = program_.Copy(BytesOf(refusal)).address},
                [&](std::unique_ptr<process::Syscall> syscall) {
                  uverbs::NoteLibraryRefusal(*context, *syscall);
                  syscall->Return(0);
                });
}

bool VerbsContext::Write(const uverbs::WriteForm& form, const Call& call) {
  const auto padded = [&](std::vector<uint8_t> part) {
    part.resize(IsExtended(form) ? (part.size() + 7) / 8 * 8 : (part.size() + 3) / 4 * 4);
    return part;
  };
  const std::vector<uint8_t> request = padded(call.request);
  const std::vector<uint8_t> provider = padded(call.provider_request);
  const auto words = [&](size_t bytes) {
    return static_cast<uint16_t>(bytes / (IsExtended(form) ? 8 : 4));
  };
  ib_uverbs_cmd_hdr header{form.command, words(request.size()), words(form.response_bytes)};
  ib_uverbs_ex_cmd_hdr more{call.response.address, words(provider.size()), words(kProviderRoom), 0};
  if (!IsExtended(form)) {
    header.in_words += words(sizeof header + provider.size());
    header.out_words += words(kProviderRoom);
  }
  std::vector<uint8_t> bytes;
  Append(bytes, BytesOf(header));
  if (IsExtended(form)) Append(bytes, BytesOf(more));
  Append(bytes, request);
  Append(bytes, provider);
  input_.MaybeDamage(64, Clip(ByteSpan(bytes), 0, sizeof header + sizeof more));
  return program_.Call(host_.files, file_, process::protocol::Call::kWrite,
                       program_.Copy(bytes).address,
                       input_.OneIn(128) ? input_.Number() : bytes.size()) > 0;
}

ib_uverbs_attr VerbsContext::In(uint16_t id, ByteView value) {
  ib_uverbs_attr attribute{.attr_id = id, .len = static_cast<uint16_t>(value.size())};
  attribute.data = value.size() > sizeof attribute.data ? program_.Copy(value).address
                                                        : process::FromBytes<uint64_t>(value);
  return attribute;
}

bool VerbsContext::InvokeWrite(const uverbs::WriteForm& form, const Call& call) {
  std::vector attributes{In(UVERBS_ATTR_WRITE_CMD, process::BytesOf(form.command)),
                         In(UVERBS_ATTR_CORE_IN, call.request),
                         ib_uverbs_attr{.attr_id = UVERBS_ATTR_CORE_OUT,
                                        .len = static_cast<uint16_t>(form.response_bytes),
                                        .data = call.response.address}};
  return Ioctl(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INVOKE_WRITE, attributes, call,
               form.response_bytes);
}

bool VerbsContext::InvokeMethod(const uverbs::IoctlForm& form, const Call& call) {
  std::vector<ib_uverbs_attr> attributes;
  std::vector<uverbs::Binding> bindings = form.bindings;
  std::erase_if(bindings, [&](const uverbs::Binding& binding) {
    return (binding.occasional || binding.kind == Kind::kEventsIn) &&
           std::ranges::count(call.occasional, binding.attribute) == 0 && !input_.OneIn(16);
  });
  for (const uverbs::Binding& binding : bindings) {
    if (binding.kind == Kind::kIn || binding.kind == Kind::kHandleIn) {
      attributes.push_back(
          In(binding.attribute, Clip(ByteView(call.request), binding.offset, binding.bytes)));
    } else if (binding.kind == Kind::kInput) {
      attributes.push_back(In(binding.attribute, call.input));
    } else if (binding.kind == Kind::kOutput) {
      attributes.push_back({.attr_id = binding.attribute,
                            .len = kLongestResponse / 2,
                            .data = call.response.address});
    } else {
      attributes.push_back({.attr_id = binding.attribute,
                            .len = static_cast<uint16_t>(std::min(binding.bytes, 1024U)),
                            .data = call.response.address + binding.offset});
    }
  }
  if (!Ioctl(form.object, form.method, attributes, call, kLongestResponse)) return false;
  for (size_t i = 0; i < bindings.size(); ++i) {
    if (bindings[i].kind != Kind::kHandleOut) continue;
    CopyBytes(BytesOf(attributes[i].data),
              call.response.bytes.subspan(bindings[i].offset, bindings[i].bytes));
  }
  return true;
}

// The provider's response follows `response_bytes` of the common one.
bool VerbsContext::Ioctl(uint16_t object, uint16_t method, std::vector<ib_uverbs_attr>& attributes,
                         const Call& call, size_t response_bytes) {
  // A provider's own attributes start at the same numbers as these two.
  if (std::ranges::count(attributes, UVERBS_ATTR_UHW_IN, &ib_uverbs_attr::attr_id) == 0)
    attributes.push_back(In(UVERBS_ATTR_UHW_IN, call.provider_request));
  if (std::ranges::count(attributes, UVERBS_ATTR_UHW_OUT, &ib_uverbs_attr::attr_id) == 0) {
    attributes.push_back({.attr_id = UVERBS_ATTR_UHW_OUT,
                          .len = kProviderRoom,
                          .data = call.response.address + response_bytes});
  }
  const ByteSpan list(reinterpret_cast<uint8_t*>(attributes.data()),
                      attributes.size() * sizeof(ib_uverbs_attr));
  ib_uverbs_ioctl_hdr header{.length = static_cast<uint16_t>(sizeof header + list.size()),
                             .object_id = object,
                             .method_id = method,
                             .num_attrs = static_cast<uint16_t>(attributes.size()),
                             .driver_id = host_.device().identity().driver};
  const Block block = program_.Allocate(header.length);
  CopyBytes(BytesOf(header), block.bytes);
  CopyBytes(list, block.bytes.subspan(sizeof header));
  input_.MaybeDamage(24, block.bytes);
  const std::optional<int64_t> result = program_.Call(
      host_.files, file_, process::protocol::Call::kIoctl, block.address, RDMA_VERBS_IOCTL);
  CopyBytes(block.bytes.subspan(sizeof header), list);
  return result == 0;
}

}  // namespace weft::fuzz
