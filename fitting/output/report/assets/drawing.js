// Draws a chart for the screen, light or dark, and a copy of it for paper.
const DARK = matchMedia("(prefers-color-scheme: dark)");
const FINGERS = matchMedia("(pointer: coarse)");
const PAPER_WIDTH = 860; // px. Scaled to A4, 12 px letters print at 7.4 pt
const PAPER_HEIGHT = 1150; // px: what A4 and Letter both hold at that scale, under the headings
const PAPER_SHRINK = 0.85; // of a chart's height on screen, so that three fit a sheet
const SCREEN_CONFIG = {
  displaylogo: false,
  showTips: false,
  modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "autoScale2d", "toImage"]],
  toImageButtonOptions: { scale: 2 },
};

// Flips a colour's lightness and keeps its hue: ink turns pale, and a pale grid dark.
function forDarkPage(colour) {
  const channels = colour.match(/\w\w/g).map((pair) => parseInt(pair, 16));
  const lightness = (Math.max(...channels) + Math.min(...channels)) / 2;
  const shift = 255 - 0.85 * lightness - lightness;
  return `rgb(${channels.map((channel) => Math.min(Math.max(Math.round(channel + shift), 0), 255))})`;
}

function figureOf(chart, dark) {
  const recolour = (key, value) => {
    if (!key.endsWith("color")) return value;
    const flipped = (colour) => (/^#[0-9a-f]{6}$/i.test(colour) ? forDarkPage(colour) : colour);
    return Array.isArray(value) ? value.map(flipped) : flipped(value);
  };
  return JSON.parse(chart.nextElementSibling.textContent, dark ? recolour : undefined);
}

function drawOnScreen(chart) {
  const { clientWidth: width, clientHeight: height } = chart;
  const look = `${width} ${height} ${DARK.matches}`;
  if (!width || chart.dataset.look === look) return;
  chart.dataset.look = look;
  const { data, layout } = figureOf(chart, DARK.matches);
  const card = getComputedStyle(chart).getPropertyValue("--card").trim();
  Object.assign(layout, { width, height, paper_bgcolor: card, plot_bgcolor: card });
  if (FINGERS.matches) layout.hoverdistance = -1; // a tap names the nearest point, however far
  Plotly.newPlot(chart, data, layout, { ...SCREEN_CONFIG, displayModeBar: FINGERS.matches ? false : "hover" });
  keepLogAxesLabelled(chart);
}

// No script runs once the browser has laid out the sheet, so the copy has a set size and scales as a picture.
function drawOnPaper(chart) {
  const width = chart.parentElement.classList.contains("half") ? PAPER_WIDTH / 2 : PAPER_WIDTH;
  const shrink = chart.closest(".tabs") ? 1 : PAPER_SHRINK; // a tab has a sheet to itself
  let height = Math.min(shrink * parseFloat(getComputedStyle(chart).flexBasis), PAPER_HEIGHT);
  const copy = document.createElement("div");
  copy.className = "on-paper";
  chart.before(copy);
  const { data, layout } = figureOf(chart, false);
  // A legend that scrolls would lose entries.
  Object.assign(layout, { width, height, legend: { ...layout.legend, maxheight: PAPER_HEIGHT } });
  Plotly.newPlot(copy, data, layout, { staticPlot: true });
  labelLogAxes(copy);
  // A legend of several rows adds to the height, instead of squeezing the plot.
  const legend = Number(copy.querySelector(".legend .bg")?.getAttribute("height") ?? 0);
  if (legend > 2 * layout.margin.t) Plotly.relayout(copy, { height: (height += legend - layout.margin.t) });
  copy.style.setProperty("--shape", width / height);
  for (const layer of copy.querySelectorAll(".main-svg")) layer.setAttribute("viewBox", `0 0 ${width} ${height}`);
}
