// Spends three parts of its time under `heavy` and one under `light`, in many short calls.
/** @param {number} value */
function step(value) {
  return (value * 5 + 1) % 8191;
}

/** @param {number} seconds */
function work(seconds) {
  const end = process.cpuUsage().user + seconds * 1e6;
  let value = 1;
  while (process.cpuUsage().user < end) for (let i = 0; i < 50000; i++) value = step(value);
  return value;
}

/** @param {number} unit */
function heavy(unit) {
  return work(3 * unit) + 1;
}

/** @param {number} unit */
function light(unit) {
  return work(unit) + 1;
}

console.log(process.pid);
heavy(Number(process.argv[2]));
light(Number(process.argv[2]));
