// Figures that were scaled up from samples, and their errors. The rules are analysis/estimate.rs's.

/** @typedef {{value: number, error: number}} Estimate */

/**
 * A figure for each row of the sites' table. An exact one has only its values.
 * @typedef {object} Figures
 * @property {ArrayLike<number>} values
 * @property {ArrayLike<number>} [variances]
 * @property {ArrayLike<number>} [unseen] The most that may have gone unsampled altogether.
 */

const DEVIATIONS = 3;
const MISSED_SAMPLES = 6;
export const UNSEEN_SIZES = 4;

/** The sum of some rows. @param {Figures} figures @param {number[]} rows @returns {Estimate} */
export function estimateOf({ values, variances, unseen }, rows, divisor = 1) {
  let value = 0;
  let variance = 0;
  let most = 0;
  for (let at = 0; at < rows.length; at += 1) {
    const row = rows[at];
    value += values[row];
    variance += variances?.[row] ?? 0;
    most = Math.max(most, unseen?.[row] ?? 0);
  }
  const error = Math.sqrt(DEVIATIONS ** 2 * variance + most ** 2);
  return { value: value / divisor, error: error / divisor };
}

/**
 * The share that `part` is of some rows' blocks.
 * @param {number} part @param {Figures} blocks @param {number[]} rows @returns {Estimate}
 */
export function shareOf(part, { values, variances, unseen }, rows) {
  const seen = estimateOf({ values, variances }, rows);
  const missed = estimateOf({ values, unseen }, rows).error;
  if (seen.value === 0) return { value: 0, error: 0 };
  const [value, spread] = [Math.min(1, part / seen.value), seen.error / seen.value];
  const error = spread * Math.sqrt(value * (1 - value)) + spread ** 2 / DEVIATIONS;
  return { value, error: Math.min(1, error + missed / seen.value) };
}

/**
 * The most blocks that a site may have allocated without a sample.
 * @param {{weight: number, allocations: number}[]} windows What a sample stands for, and the exact total.
 */
export function unseenBlocks(windows) {
  let [blocks, samples] = [0, MISSED_SAMPLES];
  for (const { weight, allocations } of windows.toSorted((a, b) => b.weight - a.weight)) {
    if (weight === 0 || samples <= 0) break;
    const missed = Math.min(allocations, samples * weight);
    [blocks, samples] = [blocks + missed, samples - missed / weight];
  }
  return blocks;
}

/** Whether enough samples stand behind it to rank it. @param {Estimate} estimate */
export function isReliable({ value, error }) {
  return error <= value;
}

/**
 * With too few samples, only the most that it may be is known.
 * @param {Estimate} estimate @param {(value: number) => string} format
 */
export function withError(estimate, format) {
  const { value, error } = estimate;
  if (error === 0) return format(value);
  if (isReliable(estimate)) return `${format(value)} ±${Math.ceil((error / value) * 100)}%`;
  return `<${format(value + error).replace("<", "")}`;
}

/** @param {import("./data.js").Sites} sites @param {"allocations" | "allocated_bytes" | "live_bytes"} name @returns {Figures} */
export function ofWholeRun(sites, name) {
  return { values: sites[name], ...sites.errors?.[name] };
}
