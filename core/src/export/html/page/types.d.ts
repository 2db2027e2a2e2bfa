// The page's data, as the Rust files beside this folder write it. Lists of one interface whose
// names are singular are columns of equal length.

type Tone = "good" | "bad" | "neutral";
type Cell = [string, number | null];

interface Page {
  title: string;
  facts: string[];
  notes: string[];
  warnings: string[];
  headline: { tone: Tone; sentence: string; details: string[] } | null;
  cards: Card[];
  /** A recording's threads, and else a supervision's. */
  tracks: Tracks | null;
  timeline: Tracks | null;
  codes: Code[];
  graphs: Graph[];
  sections: Section[];
  /** What `report` must be told to see the same samples. */
  arguments: string[];
  first_event: string | null;
  shows_all_frames: boolean;
}

interface Card {
  title: string;
  tone: Tone;
  text: string;
  /** Names, each with its figure. */
  items: [string, string][];
}

interface Section {
  title: string;
  lines: string[];
  columns: string[];
  rows: Cell[][];
  verbatim: string[];
}

/** Times are nanoseconds from `origin`, which is too large for a number. */
interface Tracks {
  origin: string;
  length: number;
  kinds: string[];
  lanes: Lane[];
  curves: Curve[];
  /** Set by the scripts where running time comes from samples. */
  isEstimated?: boolean;
}

/** Each stretch has `amount` of one kind, spread over its length. */
interface Lane {
  name: string;
  tids: number[];
  start_step: number[];
  length: number[];
  kind: number[];
  amount: number[];
}

interface Curve {
  name: string;
  /** A level holds until the next point; a share stands alone, and 1 is full. */
  unit: "bytes" | "share";
  points: [number, number][];
}

/** Stacks are made of sites, and a site of frames: those inlined there, and last their host. */
interface Code {
  binaries: string[];
  /** File 0 is none. */
  files: string[];
  /** Function 0 is the root. `short` is empty where it is the name. */
  functions: { name: string[]; short: string[]; binary: number[]; owner: number[] };
  frames: { function: number[]; file: number[]; line: number[]; owner: number[] };
  /** How many of the frames, in their order, each site has. */
  site_length: number[];
  /** By binary: the site that stands for a stack of which nothing is left. */
  stand_ins: number[];
  /** Stack 0 is empty. Each other is a site on top of the stack that is `back` before it. */
  stacks: { back: number[]; site: number[] };
  sources: Record<number, { problem: string | null; lines: Record<number, string> } | undefined>;
  listings: Record<number, Listing | undefined>;
}

/** `shares` has a column for each event that has samples here, in thousandths of the function. */
interface Listing {
  address: string[];
  text: string[];
  line: number[];
  shares: Record<string, number[] | undefined>;
}

interface Graph {
  name: string;
  label: string;
  unit: "ns" | "bytes" | "count";
  is_stretch: boolean;
  code: number;
  samples: Samples;
  /** If `samples` has no times: the same by slices of time, with fewer stacks. */
  sliced: { start: number; length: number; samples: Samples } | null;
  /** Where stacks are merged: each function's true cost with its callees. */
  totals: Record<number, number | undefined> | null;
  /** By row of `samples`, for a comparison: the old and new cost, and the change beyond noise. */
  change: { old: number[]; new: number[]; clear: number[]; rows: ChangeRow[] } | null;
}

/** A time is a sample's end, or the number of its slice. */
interface Samples {
  stack: number[];
  lane: number[];
  count: number[];
  period_step: number[];
  time_step: number[];
  /** What was merged to fit the page, in words. */
  merged: string | null;
}

interface ChangeRow {
  name: string;
  place: string;
  function: number;
  old: number;
  new: number;
  ratio: string;
  interval: string;
  verdict: "slower" | "faster" | "unclear";
}

// What the scripts make of it.

/** All that the reader has chosen. It is never changed in place. */
interface State {
  event: number;
  from: number | null;
  to: number | null;
  threads: number[];
  focus: string[];
  ignore: string[];
  hide: string[];
  own: boolean;
  recursion: boolean;
  runtime: boolean;
  inline: boolean;
  invert: boolean;
  search: string;
  match: number;
  zoom: number[];
  chosen: number;
  file: number;
  tab: string;
  sort: string[];
  theme: string;
}

/** Changes the state. `replace` leaves no step in the browser's history. */
type Update = (change: Partial<State>, replace?: boolean) => void;

interface Part {
  element: HTMLElement;
  draw(view: View): void;
}

/** A function on one path of the flame graph. */
interface Box {
  key: number;
  owner: number;
  /** The real function that holds it, or 0 if it is no function. */
  host: number;
  /** The most frames that it stands for. */
  frames: number;
  cost: Float64Array;
  parent: Box | null;
  depth: number;
  /** Where it starts, in the root's cost. */
  offset: number;
  children(): Box[];
}

interface Column<Row> {
  title: string;
  /** `name` takes the room that the others leave; `minor` is left out on a phone. */
  className: string;
  cell(row: Row): Node | string;
  order(row: Row): number | string;
}
