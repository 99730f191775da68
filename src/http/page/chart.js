// Small charts in SVG, which stretch to their box and take their colours from the style sheet.

const WIDTH = 1000;
const HEIGHT = 100;

/** @param {string} tag @param {Record<string, string | number>} attributes */
function shape(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  return node;
}

/** @param {string} className */
export function canvas(className) {
  const viewBox = `0 0 ${WIDTH} ${HEIGHT}`;
  return shape("svg", { class: className, viewBox, preserveAspectRatio: "none", "aria-hidden": "true" });
}

/** The nearest of 1, 2, 5, 10, 20 and so on that is no smaller. @param {number} value */
export function roundTop(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(1, value)));
  return power * ([1, 2, 5].find((step) => step * power >= value) ?? 10);
}

/**
 * The highest point of each of so many slices, for a chart too small to show them all.
 * @param {{at: number, value: number}[]} points
 * @param {number} count
 */
export function peaks(points, count) {
  /** @type {Map<number, number>} */
  const slices = new Map();
  for (const { at, value } of points) {
    const slice = Math.round(at * count);
    slices.set(slice, Math.max(value, slices.get(slice) ?? 0));
  }
  return [...slices].map(([slice, value]) => ({ at: slice / count, value }));
}

/**
 * A line, and the area beneath it.
 * @param {string} className
 * @param {{at: number, value: number}[]} points `at` runs from 0 to 1
 * @param {number} top
 */
export function line(className, points, top) {
  const group = shape("g", { class: className });
  const places = points.map(({ at, value }) => [at * WIDTH, HEIGHT * (1 - value / top)].map((n) => n.toFixed(1)));
  if (places.length < 2) return group;
  const path = `M${places.join("L")}`;
  group.append(shape("path", { class: "area", d: `${path}V${HEIGHT}H${places[0][0]}Z` }));
  group.append(shape("path", { class: "line", d: path }));
  return group;
}

/** @param {number[]} counts */
export function histogram(counts) {
  const node = canvas("histogram");
  const step = WIDTH / counts.length;
  const top = Math.max(1, ...counts);
  counts.forEach((count, index) => {
    const height = count ? Math.max(12, (HEIGHT * count) / top) : 4;
    const box = { x: index * step, y: HEIGHT - height, width: 0.8 * step, height };
    node.append(shape("rect", { ...box, class: count ? "" : "none" }));
  });
  return node;
}
