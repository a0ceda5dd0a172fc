// Hooks for what a host knows of itself and its neighbours: names, interfaces and its limit.
#include <arpa/inet.h>
#include <ifaddrs.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <netdb.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "hostif/process/preload/client.h"

namespace weft::preload {
namespace {

namespace protocol = process::protocol;

// A name for the resolver: that of a host of the fabric becomes its address.
class Node {
 public:
  explicit Node(const char* name) : text_(name) {
    in_addr address{};
    if (name == nullptr || Host() == nullptr || inet_pton(AF_INET, name, &address) == 1) return;
    const int64_t found = Ask(Call::kAddressOfName, {}, name, strlen(name));
    if (found < 0) return;
    address.s_addr = htonl(static_cast<uint32_t>(found));
    text_ = inet_ntop(AF_INET, &address, number_, sizeof number_);
  }
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  const char* get() const { return text_; }
  bool known() const { return text_ == number_; }

 private:
  const char* text_;
  char number_[INET_ADDRSTRLEN];
};

using Name = char[protocol::kNameBytes];

bool FindName(const void* address, int family, Name& name) {
  if (family != AF_INET || address == nullptr || Host() == nullptr) return false;
  uint32_t number = 0;
  memcpy(&number, address, sizeof number);
  return Ask(Call::kNameOfAddress, {}, name, ntohl(number)) == 0;
}

// Asks the resolver about the number, which needs no look-up, and puts the name in its answer.
int DescribeHost(const char* name, const char* number, hostent* entry, char* buffer, size_t room,
                 hostent** result, int* error) {
  const size_t taken = (strlen(name) + sizeof(void*)) & ~(sizeof(void*) - 1);
  *result = nullptr;
  *error = NETDB_INTERNAL;
  if (room < taken) return ERANGE;
  const int status =
      WEFT_REAL(gethostbyname_r)(number, entry, buffer + taken, room - taken, result, error);
  if (*result != nullptr)
    entry->h_name = static_cast<char*>(memcpy(buffer, name, strlen(name) + 1));
  return status;
}

// The C library would look up the interface in "fe80::1%eth0" among the machine's own.
const char* WithNumericScope(const char* name, Name& numeric) {
  const char* scope = name != nullptr && Host() != nullptr ? strchr(name, '%') : nullptr;
  const unsigned index = scope != nullptr ? if_nametoindex(scope + 1) : 0;
  if (index == 0 || scope - name >= INET6_ADDRSTRLEN) return name;
  snprintf(numeric, sizeof numeric, "%.*s%%%u", static_cast<int>(scope - name), name, index);
  return numeric;
}

struct SharedEntry {
  hostent entry;
  alignas(void*) char buffer[1024];
} shared;

}  // namespace

WEFT_HOOK(int, uname, (utsname * system)) {
  if (WEFT_REAL(uname)(system) != 0) return -1;
  if (Host() != nullptr) memcpy(system->nodename, Host()->name, sizeof system->nodename);
  return 0;
}

WEFT_HOOK(int, gethostname, (char* name, size_t room)) {
  if (Host() == nullptr) return WEFT_REAL(gethostname)(name, room);
  const size_t size = strlen(Host()->name) + 1;
  memcpy(name, Host()->name, room < size ? room : size);
  return room < size ? Fail(ENAMETOOLONG) : 0;
}
WEFT_HOOK(int, __gethostname_chk, (char* name, size_t size, size_t room)) {
  if (room < size) abort();
  return weft_gethostname(name, size);
}

WEFT_HOOK(int, getaddrinfo,
          (const char* name, const char* service, const addrinfo* hints, addrinfo** found)) {
  const bool numeric = hints != nullptr && (hints->ai_flags & AI_NUMERICHOST) != 0;
  const Node node(numeric ? nullptr : name);
  Name scoped;
  if (!node.known())
    return WEFT_REAL(getaddrinfo)(WithNumericScope(name, scoped), service, hints, found);
  const int status = WEFT_REAL(getaddrinfo)(node.get(), service, hints, found);
  if (status == 0 && (*found)->ai_canonname != nullptr) {
    free((*found)->ai_canonname);
    (*found)->ai_canonname = strdup(name);
  }
  return status;
}

WEFT_HOOK(int, getnameinfo,
          (const sockaddr* address, socklen_t size, char* host, socklen_t host_room, char* service,
           socklen_t service_room, int flags)) {
  Name name;
  if (host != nullptr && host_room != 0 && (flags & NI_NUMERICHOST) == 0 &&
      size >= sizeof(sockaddr_in) &&
      FindName(&reinterpret_cast<const sockaddr_in*>(address)->sin_addr, address->sa_family,
               name)) {
    if (strlen(name) >= host_room) return EAI_OVERFLOW;
    memcpy(host, name, strlen(name) + 1);
    if (service == nullptr) return 0;
    return WEFT_REAL(getnameinfo)(address, size, nullptr, 0, service, service_room, flags);
  }
  return WEFT_REAL(getnameinfo)(address, size, host, host_room, service, service_room, flags);
}

WEFT_HOOK(int, gethostbyname_r,
          (const char* name, hostent* entry, char* buffer, size_t room, hostent** result,
           int* error)) {
  const Node node(name);
  if (node.known()) return DescribeHost(name, node.get(), entry, buffer, room, result, error);
  return WEFT_REAL(gethostbyname_r)(name, entry, buffer, room, result, error);
}
WEFT_HOOK(hostent*, gethostbyname, (const char* name)) {
  const Node node(name);
  if (!node.known()) return WEFT_REAL(gethostbyname)(name);
  hostent* result = nullptr;
  DescribeHost(name, node.get(), &shared.entry, shared.buffer, sizeof shared.buffer, &result,
               &h_errno);
  return result;
}

WEFT_HOOK(int, gethostbyaddr_r,
          (const void* address, socklen_t size, int family, hostent* entry, char* buffer,
           size_t room, hostent** result, int* error)) {
  Name name;
  if (FindName(address, family, name)) {
    return weft_gethostbyname_r(name, entry, buffer, room, result, error);
  }
  return WEFT_REAL(gethostbyaddr_r)(address, size, family, entry, buffer, room, result, error);
}
WEFT_HOOK(hostent*, gethostbyaddr, (const void* address, socklen_t size, int family)) {
  Name name;
  if (FindName(address, family, name)) return weft_gethostbyname(name);
  return WEFT_REAL(gethostbyaddr)(address, size, family);
}

// The C library's own forms of these reach the kernel without passing a hook.

WEFT_HOOK(int, getifaddrs, (ifaddrs * *list)) {
  if (Host() == nullptr) return WEFT_REAL(getifaddrs)(list);
  void* block = calloc(1, protocol::kInterfaceListBytes);  // freeifaddrs() is free().
  if (block == nullptr) return -1;
  const int64_t result = Ask(Call::kListInterfaces, {}, block, protocol::kInterfaceListBytes);
  if (result < 0) {
    free(block);
    return Finish(result);
  }
  *list = static_cast<ifaddrs*>(block);
  return 0;
}

WEFT_HOOK(unsigned, if_nametoindex, (const char* name)) {
  if (Host() == nullptr) return WEFT_REAL(if_nametoindex)(name);
  ifreq request{};
  strncpy(request.ifr_name, name, IFNAMSIZ - 1);
  return Finish(Ask(Call::kInterfaceIoctl, {}, &request, SIOCGIFINDEX)) == 0 ? request.ifr_ifindex
                                                                             : 0;
}

WEFT_HOOK(char*, if_indextoname, (unsigned index, char* name)) {
  if (Host() == nullptr) return WEFT_REAL(if_indextoname)(index, name);
  ifreq request{};
  request.ifr_ifindex = static_cast<int>(index);
  if (Ask(Call::kInterfaceIoctl, {}, &request, SIOCGIFNAME) != 0) {
    errno = ENXIO;
    return nullptr;
  }
  return strncpy(name, request.ifr_name, IFNAMSIZ);
}

WEFT_HOOK(struct if_nameindex*, if_nameindex, ()) {
  if (Host() == nullptr) return WEFT_REAL(if_nameindex)();
  char name[IFNAMSIZ];
  unsigned count = 0;
  while (weft_if_indextoname(count + 1, name) != nullptr) ++count;
  auto* list = static_cast<struct if_nameindex*>(calloc(count + 1, sizeof(struct if_nameindex)));
  for (unsigned i = 0; list != nullptr && i < count; ++i) {
    weft_if_indextoname(i + 1, name);
    list[i] = {i + 1, strdup(name)};
  }
  return list;
}

// The host's locked-memory limit stands in for the machine's, until a program sets its own.

WEFT_HOOK(int, getrlimit, (__rlimit_resource_t resource, rlimit* limit)) {
  if (WEFT_REAL(getrlimit)(resource, limit) != 0) return -1;
  if (resource == RLIMIT_MEMLOCK && Host() != nullptr &&
      limit->rlim_cur == Host()->inherited_locked_memory_limit) {
    *limit = {Host()->locked_memory_limit, Host()->locked_memory_limit};
  }
  return 0;
}

WEFT_HOOK(int, setrlimit, (__rlimit_resource_t resource, const rlimit* wanted)) {
  rlimit limit{};
  if (resource != RLIMIT_MEMLOCK || Host() == nullptr || wanted == nullptr ||
      WEFT_REAL(getrlimit)(resource, &limit) != 0) {
    return WEFT_REAL(setrlimit)(resource, wanted);
  }
  if (wanted->rlim_cur > Host()->locked_memory_limit) return Fail(EPERM);
  const bool own =
      wanted->rlim_cur < Host()->locked_memory_limit && wanted->rlim_cur <= limit.rlim_max;
  limit.rlim_cur = own ? wanted->rlim_cur : Host()->inherited_locked_memory_limit;
  return WEFT_REAL(setrlimit)(resource, &limit);
}
WEFT_ALIAS(getrlimit64, getrlimit);
WEFT_ALIAS(setrlimit64, setrlimit);

}  // namespace weft::preload
