// What the model stands on: the ground with its slope and heights, and the posts of a rig.
const GRID_CELLS = 8; // from the model to where the ground fades out, roughly
const PATCHES = 5; // along a cell, where the ground is uneven
const GENTLEST = 0.02; // the least gradient that is shaded fully, so that a smooth road looks smooth

class Scenery {
  constructor(pen, camera, pose, theme) {
    Object.assign(this, { pen, camera, pose, theme, scene: pose.scene });
    this.spacing = 2 ** Math.round(Math.log2(this.scene.groundRadius / GRID_CELLS));
  }

  draw() {
    if (!this.scene.ground) return this.drawDots();
    this.drawGround();
    this.drawShadow();
    this.drawPosts();
  }

  // The height map at world x and y: bilinear, and level beyond its edges, as in the simulator.
  bumpAt(x, y) {
    const { terrain, step } = this.scene;
    if (!terrain) return 0;
    const { axes, origin, heights, shape: [rows, columns] } = terrain;
    const u = clamp(axes[0][0] * x + axes[0][1] * y + origin[0], 0, rows - 1), i = Math.floor(u);
    const v = clamp(axes[1][0] * x + axes[1][1] * y + origin[1], 0, columns - 1), j = Math.floor(v);
    const along = (row) =>
      heights[row * columns + j] * (1 - v + j) + heights[row * columns + Math.ceil(v)] * (v - j);
    return (along(i) * (1 - u + i) + along(Math.ceil(u)) * (u - i)) * step;
  }

  // The pixel of a point `lift` above the ground. Its x and y are offsets from the focus.
  onGround(x, y, lift = 0) {
    const [fx, fy, fz] = this.pose.focus, { slope } = this.scene;
    const height = slope[0] * (x + fx) + slope[1] * (y + fy) + this.bumpAt(x + fx, y + fy);
    return this.camera.project(x, y, height + lift - fz, [], 0);
  }

  // Points fixed in the world, so that they slide past a moving car: offsets, fading, and grid indices.
  eachPoint(spacing, visit) {
    const [fx, fy] = this.pose.focus, radius = this.scene.groundRadius;
    for (let i = Math.ceil((fx - radius) / spacing); i * spacing < fx + radius; i++) {
      for (let j = Math.ceil((fy - radius) / spacing); j * spacing < fy + radius; j++) {
        const x = i * spacing - fx, y = j * spacing - fy, fade = 1 - (Math.hypot(x, y) / radius) ** 2;
        if (fade > 0) visit(x, y, fade, i, j);
      }
    }
  }

  // Without ground, these only show travel and scale.
  drawDots() {
    this.eachPoint(this.spacing, (x, y, fade) => {
      const [left, top] = this.camera.project(x, y, -this.scene.box[2], [], 0);
      this.pen.fillStyle = css(this.theme.ground, (0.6 * fade).toFixed(2));
      this.pen.fillRect(left - 1, top - 1, 2, 2);
    });
  }

  // A grid that follows the heights. Uneven ground is also shaded, since a bump of centimetres hardly bends it.
  drawGround() {
    const { pen, theme, pose: { focus: [fx, fy] }, scene: { terrain } } = this;
    const patches = terrain ? PATCHES : 1, side = this.spacing / patches, fills = new Map(), lines = new Map();
    const trace = (paths, opacity, points) => {
      const level = Math.round(opacity * 50) / 50;
      if (!paths.has(level)) paths.set(level, new Path2D());
      points.forEach(([x, y], n) => paths.get(level)[n ? "lineTo" : "moveTo"](x, y));
    };
    this.eachPoint(side, (x, y, fade, i, j) => {
      const here = this.onGround(x, y), east = this.onGround(x + side, y), north = this.onGround(x, y + side);
      if (j % patches === 0) trace(lines, 0.4 * fade, [here, east]);
      if (i % patches === 0) trace(lines, 0.4 * fade, [here, north]);
      if (!terrain) return;
      const fall = this.bumpAt(x + fx, y + fy + side) - this.bumpAt(x + fx + side, y + fy);
      const lit = clamp(fall / side / Math.max(terrain.steepest, GENTLEST), -1, 1) * theme.relief;
      trace(fills, 0.14 * (1 + lit) * Math.min(1, 3 * fade), [here, east, this.onGround(x + side, y + side), north]);
    });
    for (const [paths, paint] of [[fills, "fill"], [lines, "stroke"]]) {
      for (const [opacity, path] of paths) {
        pen.fillStyle = pen.strokeStyle = css(theme.ground, opacity);
        pen[paint](path);
      }
    }
  }

  // The outline of the nodes on the ground, which shows how high the model is above it.
  drawShadow() {
    const { offsets } = this.pose, lost = new Set(this.scene.lost), outline = [];
    const nodes = [...this.scene.names.keys()].filter((node) => !lost.has(node));
    for (let turn = 0; turn < 32; turn++) {
      const dx = Math.cos((turn * Math.PI) / 16), dy = Math.sin((turn * Math.PI) / 16);
      let best = 0, farthest = -Infinity;
      for (const node of nodes) {
        const along = offsets[3 * node] * dx + offsets[3 * node + 1] * dy;
        if (along > farthest) [best, farthest] = [node, along];
      }
      outline.push(this.onGround(offsets[3 * best], offsets[3 * best + 1]));
    }
    this.fill(outline, this.theme.shadow);
  }

  // Each is a plate on a ram that stands a fixed depth under the ground.
  drawPosts() {
    const { plates, names, postLength } = this.scene, { offsets, focus } = this.pose;
    const [side, top] = this.theme.post.map((colour) => css(colour));
    plates.forEach(([halfX, halfY], post) => {
      const [x, y, z] = offsets.subarray(3 * (names.length + post)), height = z + focus[2];
      const ring = (a, b, lift) =>
        [[-a, -b], [a, -b], [a, b], [-a, b]].map(([dx, dy]) => this.onGround(x + dx, y + dy, lift));
      const block = (a, b, low, high) => {
        const under = ring(a, b, low), over = ring(a, b, high);
        for (let i = 0; i < 4; i++) this.fill([under[i], under[(i + 1) % 4], over[(i + 1) % 4], over[i]], side);
        this.fill(over, top);
      };
      const ram = postLength / 5;
      block(ram, ram, Math.min(-postLength, height - 2 * ram), height);
      block(halfX, halfY, height - ram / 2, height);
    });
  }

  fill(points, colour) {
    const { pen } = this;
    pen.beginPath();
    for (const [x, y] of points) pen.lineTo(x, y);
    pen.fillStyle = colour;
    pen.fill();
  }
}
