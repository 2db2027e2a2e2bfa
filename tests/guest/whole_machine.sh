# Records whole CPUs, cgroups and kernel threads on ten CPUs, of which the second is offline.
# That makes two drains, and the last CPU is the second one's.
# Prints one JSON object, which holds a report for each recording.

report() {
    name=$1
    shift
    echo "\"$name\":"
    selfprof report --format json "$@"
    echo ,
}
light='--call-graph none -e cpu-clock:u'
echo 0 > /sys/devices/system/cpu/cpu1/online
export RAYON_NUM_THREADS=1
echo '{'

# Runs a command on process $pid, which has mapped its code and waits, and then lets it work.
cat > meddle <<'END'
phases say wait second 300 < go | { read -r _ pid; eval "$1" >&2; echo; cat; } > go
END
mkfifo go

# One process was there before, and the others start during the recording.
cp phases earlier
taskset -c 3 ./earlier wait first 300 wait <> go &
until grep -q earlier /proc/$!/comm; do sleep 0.1; done
selfprof record -a -F 199 $light -- sh -c '
    echo > go; taskset -c 0 phases second 300; taskset -c 9 phases second 300
    grep -l ^drain /proc/$PPID/task/*/comm | wc -l > drains'
kill $!
wait
report all -s cpu,comm,symbol
echo "\"drains\": $(cat drains),"

selfprof record -C 2 $light -- taskset -c 0 sh meddle 'taskset -p 4 $pid'
report one_cpu -s cpu,comm,symbol

mkdir -p /sys/fs/cgroup/watched/below
selfprof record -G watched $light -- sh meddle '
    earlier first 300; echo $pid > /sys/fs/cgroup/watched/below/cgroup.procs'
report cgroup -s comm,symbol

rcu=$(grep -lE '^rcu_(preempt|sched)$' /proc/[0-9]*/comm | cut -d/ -f3)
selfprof record -t "$rcu" -e cs/period=1/ --call-graph none -- sleep 0.3
report kernel_thread -s comm

# The loop driver is a module, and does its work in kernel threads.
insmod loop.ko
truncate -s 32M /tmp/disk
losetup /dev/loop0 /tmp/disk
selfprof record -a -F 199 --call-graph fp -- dd if=/dev/zero of=/dev/loop0 bs=1M count=32 oflag=direct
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
