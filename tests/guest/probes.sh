# Probes a function of the kernel, and then a program, and prints what was seen.

selfprof record --call-graph none \
    --kprobe 'ksys_write fd=$arg1:s32 size=%dx:u64 first=+0(%si):u8 wild=+0(%dx)' \
    --kprobe 'ksys_write%return $retval:s64' -- sh -c 'echo hello1; echo hello2; echo hello3' > /dev/null
selfprof script -F event,trace
selfprof report --latency ksys_write
selfprof record --kprobe ksys_wirte -- true 2>&1 || true

selfprof record --call-graph none \
    --probe 'wild count=order->count deep=order->next->next->label code=order->code' -- program > /dev/null
selfprof script -F event,trace

mount -t tracefs none /sys/kernel/tracing
echo "probes left: $(cat /sys/kernel/tracing/[ku]probe_events | wc -l)"
