import ms from "ms";

/**
 * Delays that double from `first` and stop growing at `most`.
 * @param {string} first
 * @param {string} most
 * @param {number} count
 */
export function delays(first, most, count) {
  return Array.from({ length: count }, (_, index) => ms(Math.min(ms(first) * 2 ** index, ms(most))));
}
