# An ordinary user on Debian's kernel as it boots, and then with Ubuntu's Yama level.
# Prints one JSON object.

mkdir /etc
echo 'user:x:1000:1000::/tmp:/bin/sh' > /etc/passwd
chmod 777 /tmp
cd /tmp
as_user() {
    echo "\"$1\":"
    su user -c "PATH=/work:/bin; $2"
    echo ,
}
echo '{'
as_user doctor 'selfprof doctor --format json'
as_user run 'selfprof run --format json --children -F 199 -- shares 5000 2> said'
as_user supervise 'selfprof supervise --format json -F 99 --outer-freq 49 -- shares 500'
as_user threads 'selfprof threads --format json -F 99 -- shares 300'

echo 1 > /proc/sys/kernel/yama/ptrace_scope
as_user launched 'selfprof run --format json --children -F 99 -- sh -c "shares 1500; true"'
su user -c 'sleep 60 & /work/selfprof record -p $! --duration 1; kill $!' 2> refusal
echo "\"said\": \"$(head -n 1 said)\", \"refusal\": \"$(cat refusal)\","
echo "\"paranoid\": $(cat /proc/sys/kernel/perf_event_paranoid) }"
