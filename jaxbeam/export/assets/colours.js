// The picture's colours, on a light and on a dark page.
const FORCE_LEVELS = 10; // as in scene.py
const COLOURS = 2 * FORCE_LEVELS + 1;
const SLICES = 8; // of depth
const SHADES = 12;

const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
const mix = (a, b, share) => a.map((value, i) => value + (b[i] - value) * share);
const css = (colour, alpha = 1) => `rgba(${colour.map(Math.round)},${alpha})`;

// Colours by slice, then level. Far slices fade into the background, which gives depth.
function palette(ramp, background) {
  return Array.from({ length: SLICES * COLOURS }, (_, i) => {
    const at = ((i % COLOURS) / (COLOURS - 1)) * (ramp.length - 1);
    const stop = Math.min(Math.floor(at), ramp.length - 2);
    const near = Math.floor(i / COLOURS) / (SLICES - 1);
    return css(mix(background, mix(ramp[stop], ramp[stop + 1], at - stop), 0.62 + 0.38 * near));
  });
}

function makeTheme(colours) {
  const { ramps, background, surface } = colours;
  return {
    ...colours,
    palettes: Object.fromEntries(Object.entries(ramps).map(([name, ramp]) => [name, palette(ramp, background)])),
    shades: Array.from({ length: SHADES }, (_, i) => css(mix(...surface, i / (SHADES - 1)), 0.4)),
  };
}

const LIGHT = makeTheme({
  background: [255, 255, 255], // as in viewer.css
  ramps: {
    force: [[8, 48, 140], [40, 120, 220], [140, 148, 160], [232, 125, 30], [160, 48, 0]],
    temperature: [[130, 146, 172], [130, 70, 165], [205, 50, 90], [235, 95, 20], [225, 160, 0]],
    plain: [[70, 84, 104], [70, 84, 104]],
  },
  surface: [[140, 152, 170], [222, 228, 236]],
  ground: [70, 90, 120],
  relief: -1, // more of the ground's colour is darker here
  post: [[120, 132, 150], [190, 199, 212]],
  shadow: "rgba(20,30,50,0.12)",
  node: "#3b4759",
  picked: "#000",
  broken: "#d4119b",
  axes: ["#c0392b", "#1e7e3e", "#1667d9"],
});

const DARK = makeTheme({
  background: [18, 23, 31],
  ramps: {
    force: [[110, 205, 255], [58, 130, 226], [104, 114, 130], [230, 110, 60], [255, 214, 92]],
    temperature: [[96, 112, 142], [158, 74, 150], [232, 80, 66], [252, 166, 48], [255, 248, 190]],
    plain: [[178, 192, 210], [178, 192, 210]],
  },
  surface: [[30, 38, 50], [92, 106, 128]],
  ground: [120, 140, 170],
  relief: 1,
  post: [[48, 58, 74], [88, 102, 124]],
  shadow: "rgba(0,0,0,0.4)",
  node: "#d5dde8",
  picked: "#fff",
  broken: "#ff5fd0",
  axes: ["#e5736b", "#79c48a", "#6ca6f0"],
});
