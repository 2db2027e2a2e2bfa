// Charges a wait to the function that made it, by the rule of the loader's `with_charged_waits`.

/** Waits of these kinds have no function to be charged to. */
const UNCHARGED = ["[idle]", "[preempted]", "[unseen]"];

/**
 * The frames such as `load [disk]` that waits may end in. They are added to the code at the start,
 * so that their numbers, which addresses hold, depend on no choice.
 */
class WaitFrames {
  /** @param {Code} code */
  constructor(code) {
    const { stacks, frames, functions } = code;
    const sites = sitesOnce(code);
    /** By frame and kind. @type {Map<string, number>} */
    this.frames = new Map();
    /** By such a frame's function: the function that waited. @type {Map<number, number>} */
    this.waiter = new Map();
    /** @type {Map<string, number>} */
    const ids = new Map();
    /** @param {number} frame @param {number} kind @returns {void} */
    const add = (frame, kind) => {
      const waiter = frames.function[frame];
      const id = entry(ids, `${waiter} ${kind}`, () => {
        const short = functions.short[waiter];
        functions.short.push(short && `${short} ${functions.name[kind]}`);
        functions.binary.push(functions.binary[waiter]);
        functions.owner.push(WAIT);
        return functions.name.push(`${functions.name[waiter]} ${functions.name[kind]}`) - 1;
      });
      this.waiter.set(id, waiter);
      entry(this.frames, `${frame} ${kind}`, () => {
        frames.file.push(frames.file[frame]);
        frames.line.push(frames.line[frame]);
        frames.owner.push(WAIT);
        return frames.function.push(id) - 1;
      });
    };
    /** @type {Map<number, Set<number>>} */
    const visited = new Map();
    stacks.site.forEach((site, wait) => {
      const kind = frames.function[sites[site][0]];
      if (functions.owner[kind] !== WAIT || UNCHARGED.includes(functions.name[kind])) return;
      const seen = entry(visited, kind, () => new Set([0]));
      for (let at = wait - stacks.back[wait]; !seen.has(at); at -= stacks.back[at]) {
        seen.add(at);
        for (const frame of sites[stacks.site[at]]) add(frame, kind);
      }
    });
  }
}

const waitFramesOnce = remember((/** @type {Code} */ code) => new WaitFrames(code));

/** The step and the frame that tell most of a wait. @param {Shaped} shaped @param {number} top @returns {[number, number] | undefined} */
function waitingFrame({ code, caller, siteOf, framesOf }, top) {
  const { frames, functions } = code;
  /** @type {((frame: number) => boolean)[]} */
  const choices = [
    ...[OWN, LIBRARY, RUNTIME].map(
      (owner) => (/** @type {number} */ frame) => frames.owner[frame] === owner,
    ),
    (frame) => !functions.name[frames.function[frame]].includes("sched"),
  ];
  for (const tells of choices) {
    for (let step = top; step !== 0; step = caller[step]) {
      const frame = framesOf[siteOf[step]].find(tells);
      if (frame !== undefined) return [step, frame];
    }
  }
}

/** The step in which a wait ends once it is charged, or 0. @param {Shaped} shaped @param {number} top @param {number} kind @returns {number} */
function chargedStep(shaped, top, kind) {
  const { code, caller, siteOf, framesOf } = shaped;
  if (code.functions.name[kind] === "[idle]") return shaped.extraStep(0, [IDLE]);
  const [step, frame] = waitingFrame(shaped, top) ?? [0, 0];
  const leaf = waitFramesOnce(code).frames.get(`${frame} ${kind}`);
  if (leaf === undefined) return 0;
  const frames = framesOf[siteOf[step]];
  return shaped.extraStep(shaped.extraStep(caller[step], frames.slice(frames.indexOf(frame))), [
    leaf,
  ]);
}
