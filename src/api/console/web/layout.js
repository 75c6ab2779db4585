// Where a graph's nodes go: in columns from left to right, with few edges crossing.

export const NODE_HEIGHT = 72;
const WIDEST_NODE = 210;
const NARROWEST_NODE = 164;
const COLUMN_GAP = 44;
const WIDEST_GAP = 110;
const ROW_GAP = 16;
const PART_GAP = 28;
const SWEEPS = 4;

/**
 * A node, or with no height a point that an edge passes on its way through a column.
 * @typedef {object} Slot
 * @property {number} height
 * @property {number} column
 * @property {number} middle
 * @property {Slot[]} before
 * @property {Slot[]} after
 */

/**
 * @param {number} height
 * @param {number} column
 * @returns {Slot}
 */
function makeSlot(height, column) {
  return { height, column, middle: 0, before: [], after: [] };
}

/**
 * Puts each slot right of its inputs, but for an edge that closes a cycle. One with no input then
 * moves up to its first reader.
 * @param {Slot[]} slots
 */
function chooseColumns(slots) {
  /** @type {Set<Slot>} */
  const seen = new Set();
  /** @param {Slot} slot */
  function visit(slot) {
    if (!seen.has(slot)) {
      seen.add(slot);
      slot.before.forEach(visit);
      slot.column = slot.before.reduce((most, input) => Math.max(most, input.column + 1), 0);
    }
  }
  slots.forEach(visit);
  for (const slot of slots.filter(({ before, after }) => !before.length && after.length)) {
    slot.column = Math.min(...slot.after.map(({ column }) => column)) - 1;
  }
}

/**
 * Joins the two through a point in each column between them, and gives the whole chain.
 * @param {Slot} from
 * @param {Slot} to
 */
function chain(from, to) {
  const links = [from];
  for (let column = from.column + 1; column < to.column; column++) {
    links.push(makeSlot(0, column));
  }
  links.push(to);
  links.slice(1).forEach((link, index) => {
    links[index].after.push(link);
    link.before.push(links[index]);
  });
  return links;
}

/**
 * The sets of slots that edges connect.
 * @param {Slot[]} slots
 */
function partsOf(slots) {
  /** @type {Set<Slot>} */
  const seen = new Set();
  const parts = [];
  for (const start of slots) {
    if (!seen.has(start)) {
      const part = new Set([start]);
      for (const slot of part) {
        seen.add(slot);
        [...slot.before, ...slot.after].forEach((neighbour) => part.add(neighbour));
      }
      parts.push([...part]);
    }
  }
  return parts;
}

/**
 * Puts a column's slots as near to their neighbours on one side as they fit.
 * @param {Slot[]} column
 * @param {"before" | "after"} side
 */
function settle(column, side) {
  for (const slot of column.filter((each) => each[side].length)) {
    slot.middle = slot[side].reduce((sum, { middle }) => sum + middle, 0) / slot[side].length;
  }
  column.sort((a, b) => a.middle - b.middle);
  // Slots that would overlap make a block, which stands where they wish to on average.
  /** @type {{slots: Slot[], top: number, height: number}[]} */
  const blocks = [];
  for (const slot of column) {
    const height = slot.height + ROW_GAP;
    let block = { slots: [slot], top: slot.middle - height / 2, height };
    for (let last = blocks.at(-1); last && last.top + last.height > block.top; ) {
      const slots = [...last.slots, ...block.slots];
      const sum = last.top * last.slots.length + (block.top - last.height) * block.slots.length;
      block = { slots, top: sum / slots.length, height: last.height + block.height };
      blocks.pop();
      last = blocks.at(-1);
    }
    blocks.push(block);
  }
  for (const block of blocks) {
    for (const slot of block.slots) {
      slot.middle = block.top + (slot.height + ROW_GAP) / 2;
      block.top += slot.height + ROW_GAP;
    }
  }
}

/**
 * Arranges one part from `top` down, and gives its bottom.
 * @param {Slot[]} part
 * @param {number} top
 */
function arrange(part, top) {
  const columns = [...Map.groupBy(part, ({ column }) => column).values()];
  columns.sort(([a], [b]) => a.column - b.column);
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    columns.toReversed().forEach((column) => settle(column, "after"));
    columns.forEach((column) => settle(column, "before"));
  }
  const shift = top - Math.min(...part.map(({ middle, height }) => middle - height / 2));
  part.forEach((slot) => (slot.middle += shift));
  return Math.max(...part.map(({ middle, height }) => middle + height / 2));
}

/**
 * @param {Slot[]} links
 * @param {number} nodeWidth
 * @param {number} pitch
 */
function curveThrough(links, nodeWidth, pitch) {
  const bend = (pitch - nodeWidth) / 2;
  const steps = links.slice(1).map((to, index) => {
    const from = links[index];
    const start = from.column * pitch + nodeWidth;
    const end = to.column * pitch;
    const controls = `${start + bend},${from.middle} ${end - bend},${to.middle}`;
    return `${index ? "L" : "M"}${start},${from.middle} C${controls} ${end},${to.middle}`;
  });
  return steps.join(" ");
}

/**
 * @param {number} nodeCount
 * @param {[from: number, to: number][]} edges
 * @param {number} room The width to fill. A deep graph takes more.
 */
export function layOut(nodeCount, edges, room) {
  const slots = Array.from({ length: nodeCount }, () => makeSlot(NODE_HEIGHT, 0));
  for (const [from, to] of edges) {
    slots[from].after.push(slots[to]);
    slots[to].before.push(slots[from]);
  }
  chooseColumns(slots);
  slots.forEach((slot) => Object.assign(slot, { before: [], after: [] }));
  const chains = edges.map(([from, to]) => chain(slots[from], slots[to]));
  const parts = partsOf(slots).sort((a, b) => b.length - a.length);
  const height = parts.reduce((bottom, part) => arrange(part, bottom + PART_GAP), -PART_GAP);

  const gaps = Math.max(...slots.map(({ column }) => column));
  const share = Math.floor((room - gaps * COLUMN_GAP) / (gaps + 1));
  const nodeWidth = Math.min(Math.max(share, NARROWEST_NODE), WIDEST_NODE);
  const spare = Math.floor((room - (gaps + 1) * nodeWidth) / (gaps || 1));
  const pitch = nodeWidth + Math.min(Math.max(spare, COLUMN_GAP), WIDEST_GAP);
  return {
    width: gaps * pitch + nodeWidth,
    height,
    nodeWidth,
    places: slots.map(({ column, middle }) => ({ x: column * pitch, y: middle - NODE_HEIGHT / 2 })),
    curves: chains.map((links) => curveThrough(links, nodeWidth, pitch)),
    // Part by part, and column by column, as a reader would go.
    order: parts.flatMap((part) =>
      part
        .filter((slot) => slot.height)
        .sort((a, b) => a.column - b.column || a.middle - b.middle)
        .map((slot) => slots.indexOf(slot)),
    ),
  };
}
