// usage: node trace.mjs FILE
// Prints what Chrome's trace engine finds on the threads: microseconds by slice, and instants by kind.
import { analyzeTrace } from "@paulirish/trace_engine/analyze-trace.mjs";

const { parsedTrace } = await analyzeTrace(process.argv[2]);
const sums = {};
for (const { threads } of parsedTrace.data.Renderer.processes.values()) {
  for (const { cat, name, dur } of [...threads.values()].flatMap((thread) => thread.entries)) {
    const key = dur === undefined ? cat : `${cat} ${name}`;
    sums[key] = (sums[key] ?? 0) + (dur ?? 1);
  }
}
console.log(JSON.stringify(sums));
