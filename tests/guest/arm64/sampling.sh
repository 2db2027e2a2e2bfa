# Samples and counts with the kernel's driver for Arm's counters, on one CPU that runs an instruction
# in 4 ns. The recordings are read outside.

selfprof doctor --format json > doctor.json

echo 1000 > /proc/sys/kernel/perf_event_max_sample_rate
selfprof record -o throttled.data -c 50000 --call-graph none -- shares 100
selfprof run -o limited.data -e cycles:u -F 5000 -- shares 50 > limited.txt 2>&1
# From here on the kernel must not lower the rate, however slow its interrupts are.
echo 100000 > /proc/sys/kernel/perf_event_max_sample_rate
echo 0 > /proc/sys/kernel/perf_cpu_time_max_percent

selfprof record -o default.data -- shares 300 2> default.txt
selfprof record -o instructions.data -e instructions:u -- shares 400
selfprof stat --format json -e "task-clock$(seq 10 | sed 's/.*/,instructions/' | tr -d '\n')" -- shares 300 > multiplexed.json

selfprof record -o by-gcc.data -F 2999 -- by-gcc 100
for build in by-clang without-tables; do
    selfprof record -o $build.data -F 2999 -- $build 30
done
selfprof record -o frame-pointers.data -e cycles:u -F 2999 --call-graph fp -- by-clang 30
selfprof record -o xz.data -- /bin/xz -1 -k -c /bin/xz /lib/ld-linux-aarch64.so.1 > /dev/null
selfprof record -o copies.data -e cycles:u --keep-stacks -- by-gcc 30
selfprof record -o heap.data --heap=1 -- known forms
selfprof archive -i copies.data
cp -r /tmp/.cache/selfprof cache
