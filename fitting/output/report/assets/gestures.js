// Zooms and pans a chart by touch and by key. Plotly itself handles the mouse.
const KEY_ZOOM = 1.5;
const KEY_PAN = 0.2; // of the range in view
const LEAST_SPREAD = 40; // px between two fingers along an axis, for a pinch to zoom that axis
const TAP_SLIP = 10; // px
const DOUBLE_TAP = 350; // ms

// Each axis that may move, with the range in view and the screen's pixels at that range's two ends.
function freeAxes(chart) {
  const axes = new Map();
  for (const area of chart.querySelectorAll(".nsewdrag")) {
    const box = area.getBoundingClientRect();
    const [, x, y] = area.dataset.subplot.match(/x(\d*)y(\d*)/);
    axes.set(`xaxis${x}`, { along: "clientX", from: box.left, to: box.right });
    axes.set(`yaxis${y}`, { along: "clientY", from: box.bottom, to: box.top });
  }
  return [...axes]
    .filter(([name]) => !chart.layout[name].fixedrange)
    .map(([name, axis]) => ({ ...axis, name, range: [...chart.layout[name].range] }));
}

// `ends` gives an axis's new ends, as shares of its range.
function view(chart, axes, ends) {
  Plotly.relayout(chart, Object.fromEntries(axes.map((axis) => {
    const [low, high] = axis.range;
    return [`${axis.name}.range`, ends(axis).map((share) => low + share * (high - low))];
  })));
}

function resetView(chart) {
  delete chart.dataset.look;
  drawOnScreen(chart);
}

function isAlong(axis, finger) {
  return (finger[axis.along] - axis.from) * (finger[axis.along] - axis.to) <= 0;
}

// Keeps under the fingers what was under them when they landed.
function pinched(axis, landed, now) {
  const spread = ([a, b]) => Math.max(Math.abs(a[axis.along] - b[axis.along]), LEAST_SPREAD);
  const middle = ([a, b]) => ((a[axis.along] + b[axis.along]) / 2 - axis.from) / (axis.to - axis.from);
  const size = spread(landed) / spread(now);
  const low = middle(landed) - size * middle(now);
  return [low, low + size];
}

function nameAt(chart, { clientX, clientY }) {
  for (const other of document.querySelectorAll(".chart[data-look]")) Plotly.Fx.unhover(other);
  const area = document.elementFromPoint(clientX, clientY);
  if (area?.matches(".nsewdrag")) Plotly.Fx.hover(chart, { clientX, clientY, target: area }, area.dataset.subplot);
}

function listenToTouch(chart) {
  const places = (touches) => [...touches].map(({ clientX, clientY }) => ({ clientX, clientY }));
  let landed = [], axes = [], frame = 0, lastTap = -Infinity;
  // Plotly would take every touch for a drag, and the page could not be scrolled.
  const on = (type, handle) => chart.addEventListener(type, (event) => {
    if (event.target.closest(".legend")) return;
    event.stopPropagation();
    handle(event);
  }, { capture: true, passive: false });

  on("touchstart", (event) => {
    landed = places(event.touches);
    axes = freeAxes(chart).filter((axis) => landed.some((finger) => isAlong(axis, finger)));
  });
  on("touchmove", (event) => {
    if (event.touches.length !== 2 || landed.length !== 2 || !event.cancelable) return;
    event.preventDefault();
    const [before, now] = [landed, places(event.touches)];
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(() => view(chart, axes, (axis) => pinched(axis, before, now)));
  });
  on("touchend", (event) => {
    const [lifted] = event.changedTouches;
    if (landed.length !== 1 || !event.cancelable) return;
    if (Math.hypot(lifted.clientX - landed[0].clientX, lifted.clientY - landed[0].clientY) > TAP_SLIP) return;
    event.preventDefault(); // or the browser repeats the tap as a click
    if (event.timeStamp - lastTap < DOUBLE_TAP) resetView(chart);
    else nameAt(chart, lifted);
    lastTap = event.timeStamp;
  });
}

function listenToKeys(chart) {
  const zoom = (factor) => () => [0.5 - 0.5 / factor, 0.5 + 0.5 / factor];
  const pan = (along, step) => (axis) => (axis.along === along ? [step, 1 + step] : [0, 1]);
  const moves = {
    "+": zoom(KEY_ZOOM),
    "=": zoom(KEY_ZOOM),
    "-": zoom(1 / KEY_ZOOM),
    ArrowLeft: pan("clientX", -KEY_PAN),
    ArrowRight: pan("clientX", KEY_PAN),
    ArrowDown: pan("clientY", -KEY_PAN),
    ArrowUp: pan("clientY", KEY_PAN),
  };
  chart.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "0" || event.key === "Escape") resetView(chart);
    // Plain ↑ and ↓ are left to scroll the page.
    if (!moves[event.key] || (/Up|Down/.test(event.key) && !event.shiftKey)) return;
    event.preventDefault();
    view(chart, freeAxes(chart), moves[event.key]);
  });
}
