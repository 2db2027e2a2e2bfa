# Records whole CPUs, cgroups and kernel threads on four CPUs, of which the second is offline.
# Prints one JSON object, which holds a report for each recording.

report() {
    name=$1
    shift
    echo "\"$name\":"
    selfprof report --format json "$@"
    echo ,
}
light='--call-graph none -F 199 -e cpu-clock:u'
echo 0 > /sys/devices/system/cpu/cpu1/online
echo '{'

# One process was there before, and the others start during the recording.
cp phases earlier
taskset -c 3 ./earlier first 1e9 &
selfprof record -a $light -- sh -c 'taskset -c 0 phases second 200; taskset -c 2 phases second 200'
report all -s cpu,comm,symbol

# The workload maps its code on a CPU that is not sampled, and then moves.
selfprof record -C 2 $light -- taskset -c 0 sh -c '
    mkfifo go
    phases say wait second 200 < go | { read -r _ pid; taskset -p 4 "$pid" >&2; echo; cat; } > go'
report one_cpu -s cpu,comm,symbol

# The workload maps its code before it joins a cgroup, which lies below the one watched.
mkdir -p /sys/fs/cgroup/watched/below
selfprof record -G watched $light -- sh -c '
    phases say wait second 200 < go |
        { read -r _ pid; echo "$pid" > /sys/fs/cgroup/watched/below/cgroup.procs; echo; cat; } > go'
report cgroup -s comm,symbol
kill $!

selfprof record -t "$(pgrep '^rcu_(preempt|sched)$')" -e cs/period=1/ --call-graph none -- sleep 0.5
report kernel_thread -s comm

# The loop driver is a module, and does its work in kernel threads.
insmod loop.ko
truncate -s 32M /tmp/disk
losetup /dev/loop0 /tmp/disk
selfprof record -a -F 199 -- dd if=/dev/zero of=/dev/loop0 bs=1M count=32 oflag=direct
report module --children -s comm,dso,symbol

selfprof record -C 1 -- true 2> offline || status=$?
echo "\"offline\": [$status, \"$(cat offline)\"],"
mkdir /etc
echo 'user:x:1000:1000::/tmp:/bin/sh' > /etc/passwd
for paranoid in 2 3; do
    echo $paranoid > /proc/sys/kernel/perf_event_paranoid
    su user -c "/work/selfprof record -a -o /dev/null -- true" 2> refusal || status=$?
    echo "\"paranoid_$paranoid\": [$status, \"$(cat refusal)\"],"
done
echo '"doctor":'
selfprof doctor --format json
echo '}'
