// The page's data, as content.rs writes it.

interface Shown {
  name: string;
  dso: string;
  kind: string;
}

interface Stacks {
  functions: Shown[];
  parent: number[];
  function: number[];
}

interface Graph {
  name: string;
  counts_time: boolean;
  is_change: boolean;
  stacks: number;
  node: number[];
  width: number[];
  figures: [number[], number[]];
  lane: number[];
  slice: number[];
}

interface Timeline {
  length: number;
  kinds: string[];
  lanes: { name: string; stretches: [number, number, number][] }[];
  fills: [number, number][];
  slices: [number, number] | null;
}

type Cell = [string, number | null];

interface Section {
  title: string;
  lines: string[];
  columns: string[];
  rows: Cell[][];
  verbatim: string[];
}

interface Page {
  title: string;
  notes: string[];
  warnings: string[];
  timeline: Timeline | null;
  sections: Section[];
  stacks: Stacks[];
  graphs: Graph[];
  annotations: Record<number, { kind: string; text: string; heat: number }[] | undefined>;
}

// What the scripts make of it.

/** A width, and the graph's two figures. */
type Cost = [number, number, number];

interface Filter {
  slices: [number, number] | null;
  lanes: Set<number>;
}

interface Frame {
  function: number;
  cost: Cost;
  parent: Frame | null;
  children(): Frame[];
}
