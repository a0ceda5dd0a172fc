#!/bin/busybox sh
# shellcheck shell=dash
# Process 1 of a guest: mounts the launcher's files, loads the drivers and becomes the agent.
#
# The launcher's settings are files in /weft, which becomes /run/weft:
#   hostname, hosts   as in /etc
#   directory         the working directory, which is writable
#   modules           lines of "NAME [PARAMETER=VALUE]..."
#   module-files      lines of "NAME PATH", for the user's own modules
#   interfaces        lines of "DEVICE CARD NUMBER ADDRESS/PREFIX MTU VLAN [GATEWAY]", where the
#                     first two are the PCI addresses of a device and of its network card, often
#                     itself, and VLAN 0 is none
#   awaits-carrier    is there if eth0 will get its carrier once another guest is up
#   unbound           is there if the guest is to be ready with its driver unbound
set -eu
readonly weft=/run/weft

notice() { echo "$*" >>$weft/notices; }

share() { mount -t 9p -o "trans=virtio,version=9p2000.L,msize=512000,$2" "$1" "$3"; }

# The launcher's root with a few files of our own laid over it, all read-only.
mount_root() {
  mkdir -p /host /own/etc /root
  share root ro,cache=loose,noxattr /host
  modules=/lib/modules
  [ -L /host/lib ] && modules=/usr/lib/modules
  mkdir -p /own$modules /own/dev /own/proc /own/run /own/sys /own/tmp
  cp /weft/hostname /weft/hosts /own/etc
  : >/own/etc/resolv.conf
  # The first root is emptied when it is left, so these need a file system of their own.
  mkdir /private
  mount -t tmpfs private /private
  mv /own /private
  mount -t overlay -o ro,lowerdir=/private/own:/host root /root
  share modules ro,cache=loose,noxattr /root$modules
}

# What is there can be seen, but what is written stays in this guest.
mount_scratch() {
  [ -d "/host$1" ] && [ ! -L "/host$1" ] || return 0
  mkdir -p "/private/upper$1" "/private/work$1"
  chmod 1777 "/private/upper$1"
  mount -t overlay -o "lowerdir=/host$1,upperdir=/private/upper$1,workdir=/private/work$1" \
    scratch "/root$1"
}

mount_kernel_file_systems() {
  mount -t proc proc /root/proc
  mount -t sysfs sysfs /root/sys
  # A user's own kernel may lack these two.
  mount -t debugfs debugfs /root/sys/kernel/debug || :
  mount -t tracefs tracefs /root/sys/kernel/tracing || :
  mount -t tmpfs -o mode=755 run /root/run
  mount -t devtmpfs dev /root/dev
  mkdir /root/dev/pts /root/dev/shm
  mount -t devpts devpts /root/dev/pts
  mount -t tmpfs shm /root/dev/shm
  ln -s /proc/self/fd /root/dev/fd
  ln -s fd/0 /root/dev/stdin
  ln -s fd/1 /root/dev/stdout
  ln -s fd/2 /root/dev/stderr
}

mount_working_directory() {
  # The dot keeps any line breaks at the end of the name.
  directory=$(cat /weft/directory && echo .)
  directory=${directory%.}
  [ -n "$directory" ] || return 0
  mkdir -p "/root$directory"
  share work cache=mmap "/root$directory"
}

first_stage() {
  /bin/busybox mkdir /proc
  /bin/busybox mount -t proc proc /proc  # Through which the shell finds its other tools.
  boot=/boot
  [ ! -d /own-boot ] || boot=/own-boot
  for module in "$boot"/*.ko; do [ ! -e "$module" ] || insmod "$module"; done
  mount_root
  mount_scratch /tmp
  mount_scratch /var/tmp
  mount_kernel_file_systems
  mount_working_directory
  cp -a /weft /root$weft
  cp /bin/busybox /init /root$weft
  exec switch_root /root $weft/busybox sh $weft/init second-stage
}

# Sets up the network interface of the device at PCI address $1, if it has one.
configure_interface() {
  for path in "/sys/bus/pci/devices/$1/net/"* "/sys/bus/pci/devices/$1/"virtio*/net/* \
    "/sys/bus/pci/devices/$1/$1/ntb_netdev0/net/"*; do
    [ -e "$path" ] || continue
    name=eth$2
    [ "${path##*/}" = "$name" ] || ip link set "${path##*/}" name "$name"
    ip link set "$name" mtu "$4" up
    if [ "$5" != 0 ]; then
      load_module 8021q
      ip link add link "$name" name "$name.$5" type vlan id "$5"
      name=$name.$5
    fi
    # A VLAN's interface is still down, so that this address has GIDs 2 and 3.
    ip address add "$3" dev "$name"
    ip link set "$name" up
    [ -z "$6" ] || ip route add default via "$6" dev "$name" metric "$2"
    case $path in
      */ntb_netdev0/* | */virtio*)
        [ ! -e /sys/module/rdma_rxe ] || /usr/bin/rdma link add "rxe_$2" type rxe netdev "$name"
        ;;
    esac
  done
}

# Waits a little for the port at PCI address $1 to be active and to have its IPv4 GIDs.
await_port() {
  [ -e "/sys/bus/pci/devices/$1" ] || return 0  # A plain card is virtio's alone.
  # efa gives a register 50 ms to answer, which a busy machine can miss.
  for _ in 1 2 3 4 5; do
    [ ! -e "/sys/bus/pci/devices/$1/driver" ] || break
    dmesg | grep -q 'Reading register timed out' || break
    echo "$1" >/sys/bus/pci/drivers_probe
  done
  if [ ! -e "/sys/bus/pci/devices/$1/driver" ]; then
    notice "no driver took the device at $1. The guest's dmesg says why."
    return
  fi
  for port in "/sys/bus/pci/devices/$1/infiniband/"*/ports/1; do
    [ -e "$port/gids/3" ] || continue
    for _ in $(seq 100); do
      if grep -q ACTIVE "$port/state" && grep -q :ffff: "$port/gids/3"; then return; fi
      usleep 30000
    done
    notice "the port of the device at $1 did not become active. Is a cable plugged in?"
  done
}

await_carrier() {
  for _ in $(seq 600); do
    if grep -qs 1 /sys/class/net/eth0/carrier; then return; fi
    usleep 100000
  done
  notice "eth0 got no carrier from its peer. The guests' dmesg may say why."
}

# A module that is loaded again keeps its parameters. ntb_pingpong refuses this family of bridges
# for an erratum that the model does not have.
keep_module_options() {
  mkdir /run/modprobe.d
  echo ntb_pingpong unsafe=1 | cat - $weft/modules |
    sed -n '/=/s/^/options /p' >/run/modprobe.d/weft.conf
  # It cannot run on an Intel bridge, and the kernel's selftest runs it if it loads.
  echo install ntb_msi_test false >/run/modprobe.d/weft-ntb.conf
}

# The user's own module $1, with what it needs and the parameters that the scenario gives it.
load_own_module() {
  local file needed
  [ ! -e "/sys/module/$1/initstate" ] || return 0
  file=$(sed -n "s/^$1 //p" $weft/module-files | tail -n 1)
  for needed in $(/sbin/modinfo -F depends "$file" | tr ,- ' _'); do load_module "$needed"; done
  # shellcheck disable=SC2046  # The parameters are words.
  /sbin/insmod "$file" $(sed -n "s/^$1 //p" $weft/modules) $(shift && echo "$@")
}

# A run that went on with the stock module would mislead. A later modprobe takes these too.
load_own_modules() {
  local name
  while read -r name _; do
    echo "install $name $weft/busybox sh $weft/init load $name \$CMDLINE_OPTS" \
      >>/run/modprobe.d/weft.conf
    load_own_module "$name" || { echo "the module $name did not load" && poweroff -f; }
  done <$weft/module-files
}

# BusyBox starts sooner, but with a compressed module it makes the kernel log an error.
load_module() {
  if grep -q "^$1 " $weft/module-files; then
    load_own_module "$1"
  elif [ -e "/sys/module/$1" ] && [ ! -e "/lib/modules/$(uname -r)" ]; then
    return 0  # It is built in.
  elif grep -qs "/$1\.ko:" "/lib/modules/$(uname -r)/modules.dep" || [ ! -x /sbin/modprobe ]; then
    modprobe "$@"
  else
    /sbin/modprobe -C /dev/null "$@"
  fi
}

second_stage() {
  : >$weft/notices
  hostname -F $weft/hostname
  # The fabric has no duplicate addresses and no router advertisements, so wait for neither. With
  # several interfaces in one subnet, each answers for its own address.
  sysctl -q -w net.ipv6.conf.default.accept_dad=0 net.ipv6.conf.default.router_solicitations=0 \
    net.ipv4.conf.all.arp_ignore=1 net.ipv4.conf.all.arp_announce=2
  ip link set lo up
  # The launcher wakes a suspended guest through its console.
  echo enabled 2>/dev/null >/sys/class/tty/ttyS0/power/wakeup || :
  keep_module_options
  load_own_modules
  while read -r module; do
    # shellcheck disable=SC2086  # The parameters are words.
    load_module $module || notice "the module ${module%% *} did not load. The guest's dmesg says why."
  done <$weft/modules
  while read -r _ device number address mtu vlan gateway; do
    configure_interface "$device" "$number" "$address" "$mtu" "$vlan" "$gateway" ||
      notice "eth$number did not take its settings. The guest's dmesg may say why."
  done <$weft/interfaces
  [ ! -e $weft/awaits-carrier ] || await_carrier
  while read -r device _; do await_port "$device"; done <$weft/interfaces
  [ ! -e $weft/unbound ] || $weft/probe --prepare

  # shellcheck disable=SC3045  # BusyBox has these. RDMA programs pin much, and open much.
  ulimit -l unlimited && ulimit -n 65536
  set -- /dev/vport*p1
  exec $weft/agent $weft/notices $weft/busybox sh $weft/init hotplug <>"$1"
}

# What udev and a network manager would do when a driver is loaded again.
hotplug() {
  if [ "$SUBSYSTEM" = auxiliary ]; then exec modprobe -q "$MODALIAS"; fi
  while read -r _ device number address mtu vlan gateway; do
    case $DEVPATH in
      */"$device"/*)
        configure_interface "$device" "$number" "$address" "$mtu" "$vlan" "$gateway"
        ;;
    esac
  done <$weft/interfaces
}

case ${1:-} in
  second-stage) second_stage ;;
  hotplug) hotplug ;;
  load) shift && load_own_module "$@" ;;
  *) first_stage ;;
esac
