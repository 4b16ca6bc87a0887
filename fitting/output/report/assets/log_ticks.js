// Labels a log axis as densely as its length allows. Plotly's own labels run together at some ranges.
const DIGIT_WIDTH = 8; // px, in the widest of the page's fonts
const LABEL_GAP = 10; // px
const LABEL_HEIGHT = 28; // px, with the gap

function multiples(step, low, high) {
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.max(Math.floor(high / step) - first + 1, 0) }, (_, n) => (first + n) * step);
}

// Rows of round values between two powers of ten: even steps, 1-2-5, 1-3, and every nth decade.
function roundValues(low, high) {
  const inDecades = (digits) => multiples(1, low - 1, high).flatMap((power) => digits.map((one) => one * 10 ** power));
  const rows = [1, 2, 3, 5, 10, 20, 50].map((step) => multiples(step, low, high).map((power) => 10 ** power));
  rows.push(inDecades([1, 2, 5]), inDecades([1, 3]));
  if (high - low < 1) {
    const unit = 10 ** Math.floor(Math.log10(10 ** high - 10 ** low) - 1);
    rows.push(...[50, 20, 10, 5, 2].map((step) => multiples(step * unit, 10 ** low, 10 ** high)));
  }
  return rows.map((row) => row.filter((value) => value >= 10 ** low && value <= 10 ** high));
}

function tickText(value) {
  const round = Number(value.toPrecision(12));
  return round < 1e-4 || round >= 1e6 ? round.toExponential() : String(round);
}

function logTicks([low, high], length, across) {
  const room = (a, b) => across ? (DIGIT_WIDTH * (tickText(a) + tickText(b)).length) / 2 + LABEL_GAP : LABEL_HEIGHT;
  const apart = (a, b) => (length * Math.log10(b / a)) / (high - low);
  const fits = (row) => row.slice(1).every((value, place) => apart(row[place], value) >= room(row[place], value));
  return roundValues(low, high).filter(fits).reduce((best, row) => (row.length > best.length ? row : best), []);
}

function labelLogAxes(chart) {
  const changes = {};
  for (const name of ["xaxis", "yaxis"]) {
    const { type, range, _length, tickvals } = chart._fullLayout[name];
    if (type !== "log") continue;
    const values = logTicks(range, _length, name === "xaxis");
    if (String(values) === String(tickvals ?? [])) continue;
    Object.assign(changes, { [`${name}.tickvals`]: values, [`${name}.ticktext`]: values.map(tickText) });
  }
  if (Object.keys(changes).length) Plotly.relayout(chart, changes);
}

function keepLogAxesLabelled(chart) {
  labelLogAxes(chart);
  chart.on("plotly_relayout", () => labelLogAxes(chart));
}
