#!/usr/bin/env bash
# Runs a command where a kubelet and containerd can do their work and leave nothing on the machine.
#
# usage: sandbox.sh COMMAND...
#
# The command gets namespaces of its own, whose end takes every process, mount and interface with
# it. Only cgroups outlive them, so they are kept under one name, $SANDBOX_CGROUP, and removed here.
set -euo pipefail

# One hierarchy on cgroup v2, and one for each set of controllers on v1.
mapfile -t hierarchies < <(findmnt --raw --noheadings --types cgroup,cgroup2 --output TARGET |
  grep '^/sys/fs/cgroup' | sort --unique)

make_cgroups() {
  local hierarchy setting
  for hierarchy in "${hierarchies[@]}"; do
    mkdir "$hierarchy$SANDBOX_CGROUP"
    # A v1 cpuset starts empty, and admits no process until it is filled.
    for setting in cpuset.cpus cpuset.mems; do
      if [[ -e $hierarchy/$setting ]]; then cat "$hierarchy/$setting" >"$hierarchy$SANDBOX_CGROUP/$setting"; fi
    done
  done
}

remove_cgroups() {
  local hierarchy
  for hierarchy in "${hierarchies[@]}"; do
    # A cgroup stays busy for a moment after its last process has ended.
    for _ in {1..50}; do
      [[ -d $hierarchy$SANDBOX_CGROUP ]] || break
      find "$hierarchy$SANDBOX_CGROUP" -depth -type d -delete 2>/dev/null || sleep 0.2
    done
    [[ ! -d $hierarchy$SANDBOX_CGROUP ]] || { echo "cannot remove $hierarchy$SANDBOX_CGROUP" >&2 && exit 1; }
  done
}

# Writes to the paths that the kubelet, the CNI plugins and buildah have built in go to memory.
shadow_files() {
  local folder
  mount -t tmpfs tmpfs /run
  for folder in /etc /var/lib /var/log; do
    mkdir -p "/run/shadow$folder"/{upper,work}
    mount -t overlay overlay -o "lowerdir=$folder,upperdir=/run/shadow$folder/upper,workdir=/run/shadow$folder/work" "$folder"
  done
  # Emptied, in case the machine is a node itself.
  for folder in /var/lib/{kubelet,cni} /var/log/{pods,containers}; do
    mount --mkdir -t tmpfs tmpfs "$folder"
  done
  export TMPDIR=/run/tmp
  mkdir "$TMPDIR"
}

# The kubelet sets these, and no namespace holds them. It finds its own values already in place.
shadow_kernel_settings() {
  local setting stand_in
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    stand_in=$(mktemp)
    echo "${setting#*=}" >"$stand_in"
    mount --bind "$stand_in" "/proc/sys/${setting%=*}"
  done
}

if (($$ == 1)); then
  shadow_files
  shadow_kernel_settings
  # For the kubelet's volumes. unshare has already cut the ties to the machine's mounts.
  mount --make-rshared /
  ip link set lo up
  # No exec: bash stays as init, and reaps what containerd's shims leave.
  "$@"
  exit
fi

export SANDBOX_CGROUP=/nodemuster-test-$$
trap 'jobs -p | xargs --no-run-if-empty kill -KILL; remove_cgroups' EXIT
make_cgroups
# In the background, so that an interrupt reaches the trap at once.
setpriv --pdeathsig KILL \
  unshare --net --mount --pid --ipc --uts --fork --kill-child --mount-proc "${BASH_SOURCE[0]}" "$@" &
wait $!
