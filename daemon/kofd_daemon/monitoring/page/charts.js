// SVG drawn in pixels, so that text keeps its size at any width. Names only ever become text nodes.

const MARGIN = { left: 52, right: 8, top: 8, bottom: 20 };
const MAP_MARGIN = 36;
const MOST_NAMED = 40; // sensors on a map; of more, only those that stand out are named
const [LETTER, LINE] = [7, 12]; // about the size of a character

export function figure(value) {
  const size = Math.abs(value);
  if (size >= 1e6 || (size > 0 && size < 1e-3)) return value.toExponential(2);
  return String(Number(size >= 1000 ? value.toFixed(0) : value.toPrecision(3)));
}

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function scale(low, high, from, to) {
  return (value) => from + (to - from) * (high > low ? (value - low) / (high - low) : 0.5);
}

// Round values from low to high, each with a text that tells it from the next.
function ticks(low, high) {
  const rough = (high - low) / 4;
  if (!(rough > 1e-12 * Math.abs(high))) return [[low, figure(low)]];
  const power = 10 ** Math.floor(Math.log10(rough));
  const gap = power * [1, 2, 5, 10].find((times) => times * power >= rough);
  const first = Math.ceil(low / gap);
  return Array.from({ length: Math.floor(high / gap) - first + 1 }, (_, i) => {
    const value = Number(((first + i) * gap).toPrecision(14));
    const texts = [String(value), value.toExponential()];
    return [value, texts[0].length > 7 && texts[1].length < texts[0].length ? texts[1] : texts[0]];
  });
}

// `series` maps a CSS class to [step, value] pairs; those of "band" go round its outline.
export function plot(svg, series, floor = Infinity) {
  const { clientWidth: width, clientHeight: height } = svg;
  const all = Object.values(series).flat();
  if (!all.length) {
    const middle = { x: width / 2, y: height / 2, "text-anchor": "middle" };
    return svg.replaceChildren(shape("text", middle, "Nothing to show yet"));
  }
  const [steps, values] = [0, 1].map((i) => all.map((point) => point[i]));
  const [first, last] = [Math.min(...steps), Math.max(...steps)];
  const [low, high] = [Math.min(floor, ...values), Math.max(...values)];
  const levels = ticks(low, high);
  const left = Math.max(MARGIN.left, ...levels.map(([, text]) => LETTER * text.length + 8));
  const x = scale(first, last, left, width - MARGIN.right);
  const y = scale(low, high, height - MARGIN.bottom, MARGIN.top);
  const grid = levels.flatMap(([value, text]) => [
    shape("line", { x1: left, x2: width - MARGIN.right, y1: y(value), y2: y(value) }),
    shape("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, text),
  ]);
  const paths = Object.entries(series).map(([name, points]) => {
    const joint = (i) => (i && name !== "truth" ? "L" : "M");
    const d = points.map(([step, value], i) => `${joint(i)}${x(step)} ${y(value)}h0`).join("");
    return shape("path", { class: name, d });
  });
  const ends = [...new Set([last, first])].map((step, i) => {
    const at = { x: x(step), y: height - 4, "text-anchor": i ? "start" : "end" };
    return shape("text", at, `step ${step.toLocaleString("en")}`);
  });
  svg.replaceChildren(...grid, ...paths, ...ends);
}

export function classes(sensor) {
  return `${sensor.read ? "read" : ""} ${sensor.fault ? "fault" : ""}`.trim();
}

export function caption({ name, read, value, unit, fault }) {
  return [read ? `${name}: ${figure(value)}` : name, read && unit, fault && `(${fault})`].filter(Boolean).join(" ");
}

// North is up, and a kilometre is as long either way. Longitudes may cross the date line.
export function map(svg, sensors) {
  const { clientWidth: width, clientHeight: height } = svg;
  const span = (values) => [Math.min(...values), Math.max(...values)];
  const [south, north] = span(sensors.map((sensor) => sensor.lat));
  const squeeze = Math.cos(((south + north) / 2) * (Math.PI / 180));
  const easts = sensors.map(({ lon }) => (((lon - sensors[0].lon + 900) % 360) - 180) * squeeze);
  const [west, east] = span(easts);
  const room = [width, height].map((size) => size - 2 * MAP_MARGIN);
  const zoom = Math.min(room[0] / (east - west || 1e-9), room[1] / (north - south || 1e-9));
  const places = sensors.map((sensor, i) => ({
    sensor,
    x: width / 2 + zoom * (easts[i] - (west + east) / 2),
    y: height / 2 - zoom * (sensor.lat - (south + north) / 2),
  }));
  const dots = places.map(({ sensor, x, y }) => {
    const dot = { cx: x, cy: y, r: sensor.read ? 6.5 : 4.5, class: classes(sensor) };
    return shape("circle", dot, shape("title", {}, caption(sensor)));
  });
  svg.replaceChildren(...dots, ...names(places, width));
}

// Each goes above its dot or else below it, and is left out where it would cover something.
function names(places, width) {
  const taken = places.map(({ x, y }) => ({ x, y, half: 4 }));
  const others = places.length <= MOST_NAMED ? places.filter(({ sensor }) => !classes(sensor)) : [];
  return [...places.filter(({ sensor }) => classes(sensor)), ...others].flatMap((place) => {
    const half = Math.min(LETTER * place.sensor.name.length, width) / 2;
    const x = Math.min(Math.max(place.x, half), width - half);
    const covers = (y) => (box) => Math.abs(box.x - x) < box.half + half && Math.abs(box.y - y) < LINE;
    const y = [-1, 1].map((side) => place.y + side * (LINE + 2)).find((y) => !taken.some(covers(y)));
    if (y === undefined) return [];
    taken.push({ x, y, half });
    const at = { x, y: y + 4, class: classes(place.sensor), "text-anchor": "middle" };
    return shape("text", at, place.sensor.name);
  });
}
