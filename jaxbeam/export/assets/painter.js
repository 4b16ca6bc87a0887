// Draws a pose on a 2D canvas. Beams are sorted into a few depth slices and colours, so that a frame of
// thousands of beams is a hundred or so strokes.
const STUB = 0.03; // the most that is drawn of a broken beam at each end, in sizes of the model

class Painter {
  constructor(canvas, scene) {
    this.scene = scene;
    this.pen = canvas.getContext("2d");
    this.screen = new Float32Array(3 * scene.names.length);
  }

  draw(pose, { view, theme, colour, surfaces, picked, bold }, width, height, ratio) {
    const { pen, screen, scene } = this, { canvas } = pen, { offsets } = pose;
    if (canvas.width !== Math.round(width * ratio) || canvas.height !== Math.round(height * ratio)) {
      canvas.width = Math.round(width * ratio);
      canvas.height = Math.round(height * ratio);
    }
    this.theme = theme;
    pen.setTransform(ratio, 0, 0, ratio, 0, 0);
    pen.fillStyle = css(theme.background);
    pen.fillRect(0, 0, width + 1, height + 1);
    const camera = Camera.framing(view, scene, width, height);
    for (let i = 0; i < screen.length; i += 3) {
      camera.project(offsets[i], offsets[i + 1], offsets[i + 2], screen, i);
    }
    pen.lineWidth = 1 / ratio; // one device pixel is many times faster to stroke than anything wider
    new Scenery(pen, camera, pose, theme).draw();
    if (scene.beams.length < 1000) pen.lineWidth = Math.min(2, width / 300);
    else if (bold) pen.lineWidth = 1;
    this.drawModel(pose, theme.palettes[colour], surfaces, colour === "temperature");
    this.drawStubs(pose, camera);
    this.drawAxes(camera, height);
    if (picked >= 0) this.dot(picked, 5, theme.picked);
  }

  drawStubs({ offsets, brokenBeams }, camera) {
    const { pen, screen } = this, { beams, size } = this.scene, tip = [];
    pen.beginPath();
    for (const beam of brokenBeams) {
      for (const end of [0, 1]) {
        const from = 3 * beams[2 * beam + end], to = 3 * beams[2 * beam + 1 - end];
        const a = offsets.subarray(from, from + 3), b = offsets.subarray(to, to + 3);
        const length = Math.hypot(b[0] - a[0], b[1] - a[1], b[2] - a[2]);
        camera.project(...mix(a, b, Math.min(0.2, (STUB * size) / length)), tip, 0);
        pen.moveTo(screen[from], screen[from + 1]);
        pen.lineTo(tip[0], tip[1]);
      }
    }
    pen.lineWidth = 2;
    pen.strokeStyle = this.theme.broken;
    pen.stroke();
  }

  drawModel(pose, colours, surfaces, showNodes) {
    const { pen, screen } = this, { beams, triangles, reach, names } = this.scene;
    const sliceOf = (near) => clamp(Math.floor((near / reach + 1) * 0.5 * SLICES), 0, SLICES - 1);
    const nearness = (node) => screen[3 * node + 2];
    const lines = colours.map(() => []), faces = Array.from({ length: SLICES }, () => []);
    for (let i = 0; i < beams.length; i += 2) {
      const a = 3 * beams[i], b = 3 * beams[i + 1];
      if (Number.isNaN(screen[a] + screen[b]) || pose.brokenBeams.has(i / 2)) continue;
      lines[sliceOf((screen[a + 2] + screen[b + 2]) / 2) * COLOURS + pose.beamLevels[i / 2]].push(a, b);
    }
    for (let i = 0; surfaces && i < triangles.length; i += 3) {
      if (pose.tornTriangles.has(i / 3)) continue;
      const near = (nearness(triangles[i]) + nearness(triangles[i + 1]) + nearness(triangles[i + 2])) / 3;
      faces[sliceOf(near)].push(i);
    }
    for (let slice = 0; slice < SLICES; slice++) {
      for (const at of faces[slice]) this.drawTriangle(pose.offsets, at);
      for (let level = slice * COLOURS; level < (slice + 1) * COLOURS; level++) {
        const ends = lines[level];
        if (!ends.length) continue;
        pen.beginPath();
        for (let i = 0; i < ends.length; i += 2) {
          pen.moveTo(screen[ends[i]], screen[ends[i] + 1]);
          pen.lineTo(screen[ends[i + 1]], screen[ends[i + 1] + 1]);
        }
        pen.strokeStyle = colours[level];
        pen.stroke();
      }
    }
    const few = names.length <= 200;
    for (let node = 0; node < names.length; node++) {
      if (!few && !(showNodes && pose.nodeLevels[node] > 0)) continue;
      const colour = colours[sliceOf(nearness(node)) * COLOURS + pose.nodeLevels[node]];
      this.dot(node, names.length <= 30 ? 3.5 : 2.5, showNodes ? colour : this.theme.node);
    }
  }

  drawTriangle(p, at) {
    const { pen, screen } = this, { triangles } = this.scene;
    const a = 3 * triangles[at], b = 3 * triangles[at + 1], c = 3 * triangles[at + 2];
    const ux = p[b] - p[a], uy = p[b + 1] - p[a + 1], uz = p[b + 2] - p[a + 2];
    const vx = p[c] - p[a], vy = p[c + 1] - p[a + 1], vz = p[c + 2] - p[a + 2];
    const nx = uy * vz - uz * vy, ny = uz * vx - ux * vz, nz = ux * vy - uy * vx;
    const light = Math.abs(0.36 * nx - 0.48 * ny + 0.8 * nz) / (Math.hypot(nx, ny, nz) || 1);
    pen.fillStyle = this.theme.shades[Math.round(light * (SHADES - 1))];
    pen.beginPath();
    pen.moveTo(screen[a], screen[a + 1]);
    pen.lineTo(screen[b], screen[b + 1]);
    pen.lineTo(screen[c], screen[c + 1]);
    pen.fill();
  }

  drawAxes({ right, up }, height) {
    const { pen } = this;
    pen.lineWidth = 1.5;
    pen.font = "11px sans-serif";
    this.theme.axes.forEach((colour, axis) => {
      pen.strokeStyle = pen.fillStyle = colour;
      pen.beginPath();
      pen.moveTo(48, height - 60);
      pen.lineTo(48 + 24 * right[axis], height - 60 - 24 * up[axis]);
      pen.stroke();
      pen.fillText("xyz"[axis], 45 + 33 * right[axis], height - 57 - 33 * up[axis]);
    });
  }

  dot(node, radius, colour) {
    const { pen, screen } = this;
    pen.fillStyle = colour;
    pen.beginPath();
    pen.arc(screen[3 * node], screen[3 * node + 1], radius, 0, 2 * Math.PI);
    pen.fill();
  }

  nodeAt(x, y, within) {
    let best = -1, closest = within;
    for (let i = 0; i < this.screen.length; i += 3) {
      const distance = Math.hypot(this.screen[i] - x, this.screen[i + 1] - y);
      if (distance < closest) [best, closest] = [i / 3, distance];
    }
    return best;
  }
}
