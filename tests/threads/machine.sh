# Watches kernel threads and whole CPUs in a guest. Prints one JSON object, with a result for each.

export RAYON_NUM_THREADS=1
# The loop driver is a module, and does its work in kernel threads.
insmod loop.ko
truncate -s 32M /tmp/disk
losetup /dev/loop0 /tmp/disk
echo '{"all":'
selfprof threads --format json -a -- dd if=/dev/zero of=/dev/loop0 bs=1M count=32 oflag=direct

echo ',"one":'
selfprof threads --format json -F 99 -t "$(pidof rcu_preempt rcu_sched)" -- sleep 0.2

echo ',"stat":'
selfprof stat --format json -a -e context-switches -- volley 500

mount -t tracefs none /sys/kernel/tracing
perf sched record -q -N -B --no-bpf-event -- volley 500 >&2
echo ',"sched":'
selfprof threads --format json
echo '}'
