// What the handlers of commands have in common.
#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "model/devices/mlx5/card.h"
#include "model/devices/mlx5/layout/command.h"

namespace weft::mlx5 {

// Null unless the object exists, and the user of the running command may name it.
template <typename Number, typename T>
T* Usable(const Card& card, const Table<Number, T>& table, Number number) {
  return table.Allows(card.issuer.user, number) ? table.Find(number) : nullptr;
}

inline bool FromUser(const Card& card) { return card.issuer.user != UserId{}; }

// Refusals.

// For an object that is not Usable().
template <typename Number, typename T>
Status RefuseUnknown(Card& card, std::string_view command, const Table<Number, T>& table,
                     Number number) {
  if (table.Contains(number)) {
    return card.Refuse(cause::kUnknownObject,
                       "refused {}: number {:#x} of its {} belongs to another user context.",
                       command, static_cast<uint32_t>(number), table.kind());
  }
  return card.Refuse(cause::kUnknownObject, "refused {}: none of its {} has the number {:#x}.",
                     command, table.kind(), static_cast<uint32_t>(number));
}

// For what would let a program reach past its own objects.
inline Status RefuseToUser(Card& card, std::string_view command, std::string_view what) {
  return card.Refuse(cause::kBadArgument, "refused {}: a user context may not have {}.", command,
                     what);
}

inline Status RefuseUnsupported(const Call& call, std::string_view what) {
  return call.card.Refuse(cause::kUnsupportedArgument, "refused {}: it does not offer {}.",
                          call.name, what);
}

// Refuses while queues use the object.
template <typename Number, typename T>
Result<Done> Erase(Card& card, std::string_view command, Table<Number, T>& table, Number number) {
  const T* object = Usable(card, table, number);
  if (object == nullptr) return RefuseUnknown(card, command, table, number);
  if constexpr (requires { object->users; }) {
    if (object->users != 0) {
      return card.Refuse(cause::kWrongObjectState, "refused {}: {} queues still use {:#x}.",
                         command, object->users, static_cast<uint32_t>(number));
    }
  }
  table.Erase(number);
  return Done();
}

// A user's table may lead only to that user's queues.
template <typename T>
Status CheckOwn(Card& card, std::string_view command, const Table<uint32_t, T>& table,
                const std::vector<uint32_t>& numbers) {
  for (const uint32_t number : numbers) {
    if (FromUser(card) && Usable(card, table, number) == nullptr)
      return RefuseUnknown(card, command, table, number);
  }
  return Status::kOk;
}

// Whether the buffer can hold a ring of that size.
Status CheckBuffer(Card& card, std::string_view command, const PageList& buffer, uint64_t bytes);
// The same for a work queue, whose size and stride must be possible too.
Status CheckWorkQueue(Card& card, std::string_view command, const PageList& buffer,
                      uint32_t entries, uint32_t stride, uint32_t min_stride,
                      uint32_t max_stride = Capabilities::kMaxReceiveWqeBytes);

// Makes an object, which belongs to the user of the running command.
template <const Cause& kIfFull = cause::kNoMoreObjects, typename Number, typename T,
          typename... Args>
Result<Number> Insert(Card& card, std::string_view command, Table<Number, T>& table,
                      Args&&... args) {
  if (table.full()) return RefuseFull(card, command, table, kIfFull);
  const Number number = table.Emplace(std::forward<Args>(args)...);
  table.Give(number, card.issuer);
  return number;
}

// The number that the next object gets, for one that has to know it.
template <typename Number, typename T>
Number NextOf(Table<Number, T>& table) {
  return table.full() ? Number{} : table.Next();
}

// In devx.cc: what a program's commands name in place of bus addresses.

struct UmemPlace {
  uint32_t umem = 0;
  uint64_t offset = 0;
};

Result<PageList> PagesInUmem(const Call& call, UmemPlace place, uint64_t bytes, bool written);
// Fills in a queue's buffer and doorbell record, and checks its UAR.
Status PlaceInUmems(const Call& call, UarNumber uar, UmemPlace ring, uint64_t ring_bytes,
                    bool written, UmemPlace record, PageList& buffer, DmaAddress& record_address);
// The same for a queue that a `wq` context describes, if that names UMEMs.
Status PlaceWq(const Call& call, ByteView wq, PageList& buffer, DmaAddress& record);
// Whether the user of the running command may make Ethernet frames.
Status CheckRawTransmit(Card& card, std::string_view command);

// For commands that arrive as bytes.

// The object that a command names.
template <typename Number = uint32_t>
Number NamedObject(const Call& call) {
  return Get<Number>(call.in, CommandHeader::kObject);
}

// A context gives the log of its page size in units of 4 KiB, and its offset in 64ths of a page.
template <typename Context, Field kLogPageSize = Context::kLogPageSize>
PageList DecodeBuffer(ByteView context, ByteView addresses) {
  const uint32_t log_page_size = Get(context, kLogPageSize) + 12;
  const auto offset = Get<uint64_t>(context, Context::kPageOffset);
  return {log_page_size, offset << std::min(log_page_size - 6, 63U), DecodeTranslations(addresses)};
}

// MTU code 1 is 256 bytes.
inline constexpr uint32_t kMtuUnit = 128;

// A context has a field of its own for the DSCP of RoCE v2. Linux fills in both, and UCX only that.
inline void TakeDscp(uint32_t dscp, AddressPath& path) {
  if (dscp != 0) path.traffic_class = dscp << 2 | (path.traffic_class & 3);
}

// A MAC address or a 64-bit counter lies in two fields, and is named by its upper one.
constexpr Field Widened(Field upper) { return {upper.bit, upper.width + 32}; }

inline net::MacAddress DecodeMac(ByteView context, Field upper) {
  return net::MacAddress::FromNumber(Get<uint64_t>(context, Widened(upper)));
}

inline ByteView BytesOf(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

// Executes a typed command, and answers with the number that it gives, if any.
template <typename Command>
Status Answer(const Call& call, const Command& command) {
  const Result<typename Command::Reply> result = call.Run(command);
  if (!result.ok()) return result.error();
  if constexpr (!std::is_same_v<typename Command::Reply, Done>) {
    Set(call.out, CommandHeader::kObject, *result);
  }
  return Status::kOk;
}

// The handler of a typed command that has no argument.
template <typename Command>
Status OnAlloc(const Call& call) {
  return Answer(call, Command());
}

// The handler of a typed command that only names an object.
template <typename Command, typename Number>
Status OnNumber(const Call& call) {
  return Answer(call, Command{NamedObject<Number>(call)});
}

// Handlers for objects that only a driver's command queue makes. `kTable` is a member of Objects.

template <auto kTable, typename... Args>
Status Create(const Call& call, Args&&... args) {
  const auto number =
      Insert(call.card, call.name, call.card.objects.*kTable, std::forward<Args>(args)...);
  if (number.ok()) Set(call.out, CommandHeader::kObject, *number);
  return number.error();
}

template <auto kTable>
Status Destroy(const Call& call) {
  return Erase(call.card, call.name, call.card.objects.*kTable, NamedObject(call)).error();
}

// For a command that needs no action: the card already behaves as it asks.
inline Status Agree(const Call& /*call*/) { return Status::kOk; }

// In statistics.cc: the PPCNT register. A group of which the card counts nothing reads as zeros.
void ReadPortCounters(Card& card, ByteSpan data);

// In capabilities.cc.
Status OnQueryCapabilities(const Call& call);

}  // namespace weft::mlx5
