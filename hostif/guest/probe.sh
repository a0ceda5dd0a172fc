#!/run/weft/busybox sh
# shellcheck shell=dash
# /run/weft/probe, in a guest whose driver is unbound: binds and unbinds the driver, does so again
# to see that it can, and looks for leaks. `weft explore` reads its status and its lines.
#
# usage: probe [--once] [--fail-allocation N] [--timeout SECONDS]
set -u
readonly weft=/run/weft debug=/sys/kernel/debug
readonly gave_up=1 wrong_call=2 hung=3 leaked=4 stuck=5
# More allocations than any probe makes.
readonly never=1000000000
# kmemleak reports no younger object. In hundredths of a second.
readonly min_age=510

say() { echo "probe: $*"; }
now() { sed 's/ .*//; s/\.//; s/^0*//' /proc/uptime; }

# Prints "DRIVER DEVICE", as directories of sysfs: a device of the last of the user's modules that
# has one, or else the guest's first device.
find_subject() {
  local name link device
  for name in $(cut -d ' ' -f 1 $weft/module-files | tac); do
    for link in "/sys/module/$name/drivers/"*/*/driver; do
      [ -e "$link" ] || continue
      echo "$(realpath "$link") $(realpath "${link%/*}")"
      return
    done
  done
  read -r device _ <$weft/interfaces
  device=$(realpath "/sys/bus/pci/devices/$device")
  [ ! -e "$device/driver" ] || echo "$(realpath "$device/driver") $device"
}

# The same allocations must count in every run. So slabs count only if a module is near the top of
# the stack, and not those that the kernel refills now and then. Pages count only for DMA.
choose_allocations() {
  local file range
  for file in /sys/kernel/slab/kmalloc-*/failslab /sys/kernel/slab/kernfs_node_cache/failslab; do
    echo 1 >"$file"
  done
  # On a NUMA node, a worker of that node would run the probe, and its allocations would not count.
  [ ! -w "$device/numa_node" ] || echo -1 >"$device/numa_node"
  cd $debug/failslab || return
  echo 1 >cache-filter
  echo 0 >ignore-gfp-wait
  echo 10 >stacktrace-depth
  echo 0xffffffffa0000000 >require-start
  echo 0xffffffffff000000 >require-end
  cd $debug/fail_page_alloc || return
  range=$(grep -m 1 -A 1 ' __dma_direct_alloc_pages' /proc/kallsyms | cut -d ' ' -f 1)
  echo 0 >ignore-gfp-wait
  echo 0 >min-order
  echo 10 >stacktrace-depth
  echo "0x$(echo "$range" | head -n 1)" >require-start
  echo "0x$(echo "$range" | tail -n 1)" >require-end
}

# The first scan only notes each object's checksum. $1 is when the last suspect was allocated.
scan_for_leaks() {
  echo scan >$debug/kmemleak
  while [ "$(now)" -lt $(($1 + min_age)) ]; do usleep 100000; done
  echo scan >$debug/kmemleak
}

prepare() {
  local start
  start=$(now)
  find_subject >$weft/subject
  read -r driver device <$weft/subject || return 0
  echo "${device##*/}" >"$driver/unbind"
  [ ! -e $debug/failslab/require-start ] || choose_allocations
  if [ -e $debug/kmemleak ]; then
    # What the kernel lost as it started is not the driver's.
    echo 0 >/sys/module/kmemleak/parameters/verbose
    scan_for_leaks "$start"
    echo clear >$debug/kmemleak
    echo 1 >/sys/module/kmemleak/parameters/verbose
  fi
  return 0
}

# Of the PCI function that the device is, or belongs to.
count_dma_mappings() {
  local function
  function=$(echo "$device" | grep -oE '[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]' | tail -n 1)
  grep -F " $function " $debug/dma-api/dump 2>/dev/null | grep -c .
}

# The agent sets up each interface that appears, with the kernel's variables. That is tested too.
await_hotplug() {
  usleep 100000
  while grep -qs ACTION=add /proc/[0-9]*/environ; do usleep 100000; done
}

# Fails if the probe gave up.
cycle() {
  { echo "${device##*/}" >"$driver/bind"; } 2>/dev/null || return
  await_hotplug
  echo "${device##*/}" >"$driver/unbind"
}

# Linux counts down the allocations of this process alone, and not those of its children.
cycle_and_count() {
  local status left
  [ -e $debug/failslab/require-start ] || { cycle; return; }
  echo "${allocation:-$never}" >/proc/self/fail-nth
  cycle
  status=$?
  read -r left </proc/self/fail-nth
  echo 0 >/proc/self/fail-nth
  if [ -z "$allocation" ]; then
    say "allocations: $((never - left))"
  elif [ "$left" = 0 ]; then
    say "allocation $allocation failed"
  fi
  return $status
}

test_driver() {
  local status=0 mappings end
  mappings=$(count_dma_mappings)
  cycle_and_count || { status=$gave_up && say "the driver gave up"; }
  end=$(now)
  mappings=$(($(count_dma_mappings) - mappings))
  if [ $mappings -gt 0 ]; then
    status=$leaked && say "DMA mappings that the driver left behind: $mappings"
  elif [ -z "$once" ] && ! cycle; then
    status=$stuck && say "the driver could not take its device again"
  fi
  [ ! -e $debug/kmemleak ] || scan_for_leaks "$end"
  return $status
}

# A process that hangs in the kernel cannot be killed, so the test runs in a child.
watch() {
  local child status deadline=$(($(now) + timeout * 100))
  rm -f $weft/status
  { test_driver; echo $? >$weft/status; } >$weft/output 2>&1 &
  child=$!
  while [ ! -s $weft/status ] && [ -e "/proc/$child" ] && [ "$(now)" -lt $deadline ]; do
    usleep 200000
  done
  cat $weft/output
  if [ -s $weft/status ]; then
    read -r status <$weft/status
    return "$status"
  fi
  [ -e "/proc/$child" ] || { say "the kernel killed the process in the driver" && return $stuck; }
  say "the driver did not return"
  sed 's/^[^ ]*//' "/proc/$child/stack"
  return $hung
}

refuse() {
  say "$*" >&2
  exit $wrong_call
}

once='' allocation='' timeout=300
while [ $# != 0 ]; do
  case $1 in
    --prepare) prepare && exit ;;
    --once) once=yes ;;
    --fail-allocation | --timeout)
      echo "${2:-}" | grep -qxE '[1-9][0-9]{0,8}' || refuse "$1 takes a number from 1"
      if [ "$1" = --timeout ]; then timeout=$2; else allocation=$2; fi
      shift
      ;;
    *) refuse "usage: $0 [--once] [--fail-allocation N] [--timeout SECONDS]" ;;
  esac
  shift
done
[ -e $weft/subject ] || refuse "this needs a host with \"unbound: true\""
read -r driver device <$weft/subject || refuse "no driver has taken the guest's device"
[ -z "$allocation" ] || [ -e $debug/failslab/require-start ] ||
  refuse "this kernel cannot fail an allocation: use --kernel debug"
watch
