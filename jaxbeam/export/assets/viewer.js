// Draws replays on a 2D canvas. Beams are sorted into a few depth slices and colours, so that a frame of
// thousands of beams is a hundred or so strokes.
(() => {
  "use strict";
  const FORCE_LEVELS = 10; // as in viewer.py
  const COLOURS = 2 * FORCE_LEVELS + 1;
  const SLICES = 8;
  const BACKGROUND = [18, 23, 31];
  const HOME = { yaw: -0.65, pitch: 0.36, zoom: 1, panX: 0, panY: 0 };
  const SPEEDS = [0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 50];
  const RAMPS = {
    force: [[110, 205, 255], [58, 130, 226], [104, 114, 130], [230, 110, 60], [255, 214, 92]],
    temperature: [[96, 112, 142], [158, 74, 150], [232, 80, 66], [252, 166, 48], [255, 248, 190]],
    plain: [[178, 192, 210], [178, 192, 210]],
  };

  const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
  const mix = (a, b, share) => a.map((value, i) => value + (b[i] - value) * share);
  const css = (colour, alpha = 1) => `rgba(${colour.map(Math.round)},${alpha})`;
  const newtons = (force) =>
    Math.abs(force) >= 1000 ? `${+(force / 1000).toPrecision(2)} kN` : `${+force.toPrecision(2)} N`;

  // Colours by slice, then level. Far slices fade into the background, which gives depth.
  function palette(ramp) {
    return Array.from({ length: SLICES * COLOURS }, (_, i) => {
      const at = ((i % COLOURS) / (COLOURS - 1)) * (ramp.length - 1);
      const stop = Math.min(Math.floor(at), ramp.length - 2);
      const near = Math.floor(i / COLOURS) / (SLICES - 1);
      return css(mix(BACKGROUND, mix(ramp[stop], ramp[stop + 1], at - stop), 0.62 + 0.38 * near));
    });
  }

  // The reverse of _pack in viewer.py.
  async function unpack(text, frames) {
    const binary = atob(text);
    const bytes = new Uint8Array(binary.length);
    for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    const planes = new Uint8Array(await new Response(stream).arrayBuffer());
    const count = planes.length / 4, stride = count / frames, values = new Int32Array(count);
    for (let i = 0; i < count; i++) {
      const coded =
        planes[i] | (planes[count + i] << 8) | (planes[2 * count + i] << 16) | (planes[3 * count + i] << 24);
      values[i] = ((coded >>> 1) ^ -(coded & 1)) + (i < stride ? 0 : values[i - stride]);
    }
    return values;
  }

  // The model at one time: node offsets from the camera's focus, and a colour level for each beam and node.
  class Pose {
    constructor(scene) {
      this.scene = scene;
      this.offsets = new Float32Array(3 * scene.names.length);
      this.beamLevels = new Uint8Array(scene.beams.length / 2);
      this.nodeLevels = new Uint8Array(scene.names.length);
    }

    set(time, colour, magnify) {
      const { times, positions, step, blend, focus } = this.scene, size = this.offsets.length;
      let early = 0;
      while (early < times.length - 2 && times[early + 1] <= time) early++;
      const late = Math.min(early + 1, times.length - 1);
      const exact = clamp((time - times[early]) / (times[late] - times[early] || 1), 0, 1);
      const share = blend ? exact : Math.round(exact);
      this.frame = exact < 0.5 ? early : late;
      this.focus = mix(focus[early], focus[late], exact);
      for (let i = 0; i < size; i++) {
        const now = positions[early * size + i] * (1 - share) + positions[late * size + i] * share;
        this.offsets[i] = (positions[i] + (now - positions[i]) * magnify) * step;
      }
      this.paint(colour);
    }

    paint(colour) {
      const { beams, force, temperature } = this.scene, { beamLevels, nodeLevels } = this;
      nodeLevels.fill(FORCE_LEVELS);
      beamLevels.fill(FORCE_LEVELS);
      if (colour === "force") {
        const start = this.frame * beamLevels.length;
        for (let i = 0; i < beamLevels.length; i++) beamLevels[i] += force.values[start + i];
      } else if (colour === "temperature") {
        for (let i = 0; i < nodeLevels.length; i++) {
          const share = (this.temperature(i) - temperature.low) / (temperature.high - temperature.low);
          nodeLevels[i] = Math.round(clamp(share, 0, 1) * (COLOURS - 1));
        }
        for (let i = 0; i < beamLevels.length; i++) {
          beamLevels[i] = (nodeLevels[beams[2 * i]] + nodeLevels[beams[2 * i + 1]] + 1) >> 1;
        }
      }
    }

    temperature(node) {
      const { values, step } = this.scene.temperature;
      return values[this.frame * this.nodeLevels.length + node] * step;
    }

    // In world axes at the nearest frame, whatever the magnification.
    position(node) {
      const { positions, step, focus } = this.scene, start = this.frame * this.offsets.length + 3 * node;
      return focus[this.frame].map((centre, axis) => centre + positions[start + axis] * step);
    }
  }

  class Camera {
    constructor(view, reach, width, height) {
      const cy = Math.cos(view.yaw), sy = Math.sin(view.yaw);
      const cp = Math.cos(view.pitch), sp = Math.sin(view.pitch);
      this.right = [-sy, cy, 0];
      this.up = [-sp * cy, -sp * sy, cp];
      this.back = [cp * cy, cp * sy, sp];
      this.distance = 4.5 * reach;
      this.focal = (this.distance * view.zoom * Math.min(0.43 * width, 0.56 * height)) / reach;
      this.x = width / 2 + view.panX;
      this.y = height / 2 + view.panY;
    }

    // Writes screen x, y and nearness at `at`. A point behind the camera gives NaN, which canvas skips.
    project(x, y, z, out, at) {
      const { right, up, back } = this, near = x * back[0] + y * back[1] + z * back[2];
      const scale = near < 0.95 * this.distance ? this.focal / (this.distance - near) : NaN;
      out[at] = this.x + (x * right[0] + y * right[1]) * scale;
      out[at + 1] = this.y - (x * up[0] + y * up[1] + z * up[2]) * scale;
      out[at + 2] = near;
      return out;
    }
  }

  class Painter {
    constructor(canvas, scene) {
      this.scene = scene;
      this.pen = canvas.getContext("2d", { alpha: false });
      this.screen = new Float32Array(3 * scene.names.length);
      this.palettes = Object.fromEntries(Object.entries(RAMPS).map(([name, ramp]) => [name, palette(ramp)]));
      this.shades = Array.from({ length: 12 }, (_, i) => css(mix([30, 38, 50], [92, 106, 128], i / 11), 0.4));
    }

    draw(pose, view, colour, surfaces, picked) {
      const { pen, screen, scene } = this, { canvas } = pen, { offsets } = pose;
      const width = canvas.clientWidth, height = canvas.clientHeight, ratio = Math.min(devicePixelRatio, 2);
      if (canvas.width !== Math.round(width * ratio) || canvas.height !== Math.round(height * ratio)) {
        canvas.width = Math.round(width * ratio);
        canvas.height = Math.round(height * ratio);
      }
      pen.setTransform(ratio, 0, 0, ratio, 0, 0);
      pen.fillStyle = css(BACKGROUND);
      pen.fillRect(0, 0, width, height);
      const camera = new Camera(view, scene.reach, width, height);
      for (let i = 0; i < offsets.length; i += 3) {
        camera.project(offsets[i], offsets[i + 1], offsets[i + 2], screen, i);
      }
      pen.lineWidth = 1 / ratio; // one device pixel is many times faster to stroke than anything wider
      this.drawGrid(camera, pose.focus);
      if (scene.ground) this.drawShadow(camera, pose);
      if (scene.beams.length < 1000) pen.lineWidth = 2;
      this.drawModel(pose, this.palettes[colour], surfaces, colour === "temperature");
      this.drawAxes(camera, height);
      if (picked >= 0) this.dot(picked, 5, "#fff");
    }

    // Fixed in the world, so that it slides past a moving car. Without ground it only shows travel and scale.
    drawGrid(camera, [x, y, z]) {
      const { pen } = this, { reach, ground } = this.scene;
      const spacing = 2 ** Math.round(Math.log2(reach / 3)), cells = 9, ends = [];
      const level = ground ? -z : -reach * 0.6;
      const x0 = Math.round(x / spacing) * spacing - x, y0 = Math.round(y / spacing) * spacing - y;
      for (let i = -cells; i <= cells; i++) {
        for (let j = -cells; j <= cells; j++) {
          const px = x0 + i * spacing, py = y0 + j * spacing;
          const fade = 1 - Math.hypot(px, py) / (cells * spacing);
          if (fade <= 0) continue;
          camera.project(px, py, level, ends, 0);
          pen.strokeStyle = pen.fillStyle = css([120, 140, 170], ((ground ? 0.4 : 0.7) * fade).toFixed(2));
          if (!ground) {
            pen.fillRect(ends[0] - 1, ends[1] - 1, 2, 2);
            continue;
          }
          camera.project(px + spacing, py, level, ends, 3);
          camera.project(px, py + spacing, level, ends, 6);
          pen.beginPath();
          pen.moveTo(ends[3], ends[4]);
          pen.lineTo(ends[0], ends[1]);
          pen.lineTo(ends[6], ends[7]);
          pen.stroke();
        }
      }
    }

    // The outline of the nodes on the ground, which shows how high the model is above it.
    drawShadow(camera, { offsets, focus }) {
      const { pen } = this, point = [];
      pen.beginPath();
      for (let turn = 0; turn < 32; turn++) {
        const dx = Math.cos((turn * Math.PI) / 16), dy = Math.sin((turn * Math.PI) / 16);
        let best = 0, farthest = -Infinity;
        for (let i = 0; i < offsets.length; i += 3) {
          const along = offsets[i] * dx + offsets[i + 1] * dy;
          if (along > farthest && along < 1.5 * this.scene.reach) [best, farthest] = [i, along];
        }
        camera.project(offsets[best], offsets[best + 1], -focus[2], point, 0);
        pen.lineTo(point[0], point[1]);
      }
      pen.fillStyle = "rgba(0,0,0,0.4)";
      pen.fill();
    }

    drawModel(pose, colours, surfaces, showNodes) {
      const { pen, screen } = this, { beams, triangles, reach, names } = this.scene;
      const sliceOf = (near) => clamp(Math.floor((near / reach + 1) * 0.5 * SLICES), 0, SLICES - 1);
      const nearness = (node) => screen[3 * node + 2];
      const lines = colours.map(() => []), faces = Array.from({ length: SLICES }, () => []);
      for (let i = 0; i < beams.length; i += 2) {
        const a = 3 * beams[i], b = 3 * beams[i + 1];
        if (Number.isNaN(screen[a] + screen[b])) continue;
        lines[sliceOf((screen[a + 2] + screen[b + 2]) / 2) * COLOURS + pose.beamLevels[i / 2]].push(a, b);
      }
      for (let i = 0; surfaces && i < triangles.length; i += 3) {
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
        this.dot(node, few ? 3.5 : 2.5, showNodes ? colour : "#d5dde8");
      }
    }

    drawTriangle(p, at) {
      const { pen, screen } = this, { triangles } = this.scene;
      const a = 3 * triangles[at], b = 3 * triangles[at + 1], c = 3 * triangles[at + 2];
      const ux = p[b] - p[a], uy = p[b + 1] - p[a + 1], uz = p[b + 2] - p[a + 2];
      const vx = p[c] - p[a], vy = p[c + 1] - p[a + 1], vz = p[c + 2] - p[a + 2];
      const nx = uy * vz - uz * vy, ny = uz * vx - ux * vz, nz = ux * vy - uy * vx;
      const light = Math.abs(0.36 * nx - 0.48 * ny + 0.8 * nz) / (Math.hypot(nx, ny, nz) || 1);
      pen.fillStyle = this.shades[Math.round(light * (this.shades.length - 1))];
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
      ["#e5736b", "#79c48a", "#6ca6f0"].forEach((colour, axis) => {
        pen.strokeStyle = pen.fillStyle = colour;
        pen.beginPath();
        pen.moveTo(48, height - 44);
        pen.lineTo(48 + 24 * right[axis], height - 44 - 24 * up[axis]);
        pen.stroke();
        pen.fillText("xyz"[axis], 45 + 33 * right[axis], height - 41 - 33 * up[axis]);
      });
    }

    dot(node, radius, colour) {
      const { pen, screen } = this;
      pen.fillStyle = colour;
      pen.beginPath();
      pen.arc(screen[3 * node], screen[3 * node + 1], radius, 0, 2 * Math.PI);
      pen.fill();
    }

    nodeAt(x, y) {
      let best = -1, closest = 10;
      for (let i = 0; i < this.screen.length; i += 3) {
        const distance = Math.hypot(this.screen[i] - x, this.screen[i + 1] - y);
        if (distance < closest) [best, closest] = [i / 3, distance];
      }
      return best;
    }
  }

  class Player {
    constructor(root, scene) {
      this.root = root;
      this.scene = scene;
      this.canvas = root.querySelector("canvas");
      this.controls = Object.fromEntries([...root.querySelectorAll("[name]")].map((c) => [c.name, c]));
      this.pose = new Pose(scene);
      this.painter = new Painter(this.canvas, scene);
      this.view = { ...HOME };
      this.start = this.time = scene.times[0];
      this.duration = scene.times.at(-1) - this.start;
      this.picked = -1;
      this.listenToControls();
      this.listenToCanvas();
      this.showLegend();
      new ResizeObserver(() => this.redraw()).observe(this.canvas);
    }

    listenToControls() {
      const { play, scrub, speed, colour, reset } = this.controls;
      // Real time, unless the run would be over in a blink or take minutes.
      const usual = this.duration / clamp(this.duration, 2, 30) || 1;
      const chosen = SPEEDS.findLast((value) => value <= usual) ?? SPEEDS[0];
      for (const value of SPEEDS) speed.add(new Option(`× ${value}`, value, false, value === chosen));
      if (this.scene.temperature?.high > this.scene.temperature?.low + 50) colour.value = "temperature";
      play.onclick = () => this.setPlaying(!this.playing);
      scrub.oninput = () => this.seek(this.start + scrub.value * this.duration);
      colour.onchange = () => this.showLegend();
      reset.onclick = () => this.look(HOME);
      this.root.addEventListener("change", () => this.redraw());
    }

    listenToCanvas() {
      const { canvas, view } = this;
      let last;
      canvas.onpointerdown = (event) => {
        canvas.setPointerCapture(event.pointerId);
        last = event;
      };
      canvas.onpointerup = canvas.onpointercancel = () => (last = undefined);
      canvas.onpointermove = (event) => {
        if (!last) return this.pick(this.painter.nodeAt(event.offsetX, event.offsetY));
        if (event.pointerId !== last.pointerId) return;
        const dx = event.clientX - last.clientX, dy = event.clientY - last.clientY;
        last = event;
        if (event.shiftKey || event.buttons > 1) this.look({ panX: view.panX + dx, panY: view.panY + dy });
        else this.look({ yaw: view.yaw - dx / 160, pitch: clamp(view.pitch + dy / 160, -1.57, 1.57) });
      };
      canvas.onpointerleave = () => this.pick(-1);
      canvas.oncontextmenu = (event) => event.preventDefault();
      // Inside a report the wheel scrolls the page until the viewer has been clicked.
      canvas.addEventListener("wheel", (event) => {
        if (document.activeElement !== canvas) return;
        event.preventDefault();
        const zoom = clamp(view.zoom * Math.exp(-event.deltaY / (event.deltaMode ? 25 : 700)), 0.1, 40);
        this.look({ zoom, panX: (view.panX * zoom) / view.zoom, panY: (view.panY * zoom) / view.zoom });
      }, { passive: false });
      canvas.onkeydown = (event) => {
        const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
        if (move) this.seek(this.scene.times[this.pose.frame + move] ?? this.time);
        else if (event.key === " ") this.setPlaying(!this.playing);
        else return;
        event.preventDefault();
      };
    }

    showLegend() {
      const { force, temperature } = this.scene, colour = this.controls.colour.value;
      const legend = this.root.querySelector(".replay-legend"), [title, bar, ticks] = legend.children;
      legend.hidden = colour === "plain";
      if (legend.hidden) return;
      const labels = colour === "force"
        ? [-1, -0.25, 0, 0.25, 1].map((share) => newtons(share * force.limit))
        : [temperature.low, temperature.high].map((value) => `${value.toFixed(0)} °C`);
      title.textContent = colour === "force" ? "Beam force, compression to tension" : "Temperature";
      bar.style.background = `linear-gradient(to right, ${RAMPS[colour].map((stop) => css(stop))})`;
      ticks.replaceChildren(
        ...labels.map((textContent) => Object.assign(document.createElement("div"), { textContent })),
      );
    }

    setPlaying(playing) {
      this.playing = playing && this.duration > 0;
      this.lastTick = undefined;
      this.controls.play.textContent = this.playing ? "Pause" : "Play";
      this.redraw();
    }

    seek(time) {
      this.time = time;
      this.setPlaying(false);
    }

    look(change) {
      Object.assign(this.view, change);
      this.redraw();
    }

    pick(node) {
      if (node === this.picked) return;
      this.picked = node;
      this.redraw();
    }

    redraw() {
      this.request ??= requestAnimationFrame((now) => this.tick(now));
    }

    tick(now) {
      const { scrub, clock, speed, colour, magnify, surfaces } = this.controls, { pose, picked } = this;
      this.request = undefined;
      if (this.playing) {
        const elapsed = ((now - (this.lastTick ?? now)) / 1000) * speed.value;
        this.time = this.start + ((this.time - this.start + elapsed) % this.duration);
        this.lastTick = now;
        this.redraw();
      }
      pose.set(this.time, colour.value, +magnify.value);
      this.painter.draw(pose, this.view, colour.value, surfaces?.checked, picked);
      scrub.value = (this.time - this.start) / (this.duration || 1);
      clock.value = `${this.time.toFixed(this.duration < 1 ? 4 : 3)} s`;
      this.root.querySelector(".replay-node").textContent = picked < 0 ? "" : this.describe(picked);
    }

    describe(node) {
      const place = this.pose.position(node).map((value) => value.toFixed(3)).join(", ");
      const heat = this.scene.temperature ? `\n${this.pose.temperature(node).toFixed(1)} °C` : "";
      return `${this.scene.names[node]}\n${place} m${heat}`;
    }
  }

  async function open(root) {
    const scene = JSON.parse(root.querySelector("script").textContent), frames = scene.times.length;
    scene.positions = await unpack(scene.positions, frames);
    for (const field of [scene.force, scene.temperature]) {
      if (field) field.values = await unpack(field.values, frames);
    }
    const player = new Player(root, scene);
    if ("replayAlone" in document.body.dataset) player.canvas.focus();
    return player;
  }

  // A replay is unpacked when it first comes into view, and pauses when it leaves.
  for (const root of document.querySelectorAll(".replay")) {
    let player;
    new IntersectionObserver((entries) => {
      if (entries.at(-1).isIntersecting) player ??= open(root);
      else player?.then((opened) => opened.setPlaying(false));
    }, { rootMargin: "200px" }).observe(root);
  }
})();
