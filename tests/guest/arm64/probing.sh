# Probes programs and the kernel, works as an ordinary user, and takes its two CPUs for two kinds of
# core. The recordings are read outside.

# Records the program $1 with the probes that the file $2 lists, one a line.
probe() {
    program=$1 list=$2
    set --
    while read -r probe; do set -- "$@" --probe "$probe"; done < "/work/$list"
    selfprof record -o "$program.data" --call-graph none "$@" -- "/work/$program" > "$program.txt"
}
probe calls calls.probes
probe unoptimised calls.probes
probe exits exits.probes
selfprof record -o kernel.data --call-graph none \
    --kprobe 'ksys_write fd=$arg1:s32 size=%x2:u64 first=+0(%x1):u8 wild=+0(%x2)' \
    --kprobe 'ksys_write%return $retval:s64' -- sh -c 'echo hello1; echo hello2; echo hello3' > /dev/null

# Debian's kernel starts by refusing perf events to an ordinary user.
for calls in waits ignored handled transfers; do
    as_user selfprof record -o /dev/null -F 300 -- undisturbed $calls
done

# The two CPUs take long turns on one clock, which would spoil a comparison with CPU time.
echo 0 > /sys/devices/system/cpu/cpu1/online
as_user selfprof record -o ptrace.data -F 199 -- shares 800
as_user selfprof record -o ptrace-shapes.data -F 199 -- by-gcc 150

echo 2 > /proc/sys/kernel/perf_event_paranoid
as_user selfprof record -o user.data -- shares 200
as_user "selfprof record -o breakpoints.data --call-graph none --probe 'plain=handle id' \
    --probe 'result=handle%return \$retval' -- /work/calls" > breakpoints.txt
as_user selfprof supervise --format json --outer-freq 100 -F 500 -- shares 200 > supervise.json
echo 1 > /sys/devices/system/cpu/cpu1/online

devices=/sys/bus/event_source/devices
type=$(cat $devices/armv8*/type)
mount -t tmpfs none $devices
cpu=0
for kind in cpu_core cpu_atom; do
    mkdir -p $devices/$kind/events $devices/$kind/format
    echo "$type" > $devices/$kind/type
    echo $cpu > $devices/$kind/cpus
    echo config:0-15 > $devices/$kind/format/event
    echo event=0x11 > $devices/$kind/events/cycles
    echo event=0x08 > $devices/$kind/events/instructions
    cpu=1
done
both='taskset 1 shares 150; taskset 2 shares 50'
selfprof record -o hybrid.data --call-graph none -- taskset 1 sh -c "$both"
selfprof stat --per-thread --format json -e "task-clock,cycles$(seq 8 | sed 's/.*/,instructions/' | tr -d '\n')" \
    -- taskset 1 sh -c "$both" > hybrid.json
cp -r /tmp/.cache/selfprof cache
cp -r /tmp/user/.cache/selfprof/. cache
