// Brings each replay on the page to life: its controls, its clock, and its still for printing.
const SPEEDS = [0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 50];
const STILL = [900, 480, 2]; // width, height, and dots for each pixel
const darkPage = matchMedia("(prefers-color-scheme: dark)");

const newtons = (force) =>
  Math.abs(force) >= 1000 ? `${+(force / 1000).toPrecision(2)} kN` : `${+force.toPrecision(2)} N`;

class Player {
  constructor(root) {
    const scene = JSON.parse(root.querySelector("script").textContent);
    this.root = root;
    this.scene = scene;
    this.canvas = this.part("picture");
    this.controls = Object.fromEntries([...root.querySelectorAll("[name]")].map((c) => [c.name, c]));
    this.painter = new Painter(this.canvas, scene);
    this.view = { ...HOME };
    this.start = this.time = scene.times[0];
    this.duration = scene.times.at(-1) - this.start;
    this.picked = -1;
    this.listenToControls();
    this.showLegend();
    this.drawStill();
    addEventListener("beforeprint", () => this.drawStill());
    darkPage.addEventListener("change", () => this.redraw());
    // The run is unpacked when it first comes into view, and pauses when it leaves.
    new IntersectionObserver((entries) => {
      if (entries.at(-1).isIntersecting) this.opening ??= this.open();
      else this.setPlaying(false);
    }, { rootMargin: "200px" }).observe(root);
  }

  part(name) {
    return this.root.querySelector(`.replay-${name}`);
  }

  async open() {
    await unpackScene(this.scene);
    this.pose = new Pose(this.scene);
    listenToPointers(this);
    listenToKeys(this);
    new ResizeObserver(() => this.redraw()).observe(this.canvas);
    if ("replayAlone" in document.body.dataset) this.canvas.focus({ focusVisible: false });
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

  showLegend() {
    const { force, temperature } = this.scene, colour = this.controls.colour.value;
    const legend = this.part("legend"), [title, bar, ticks] = legend.children;
    legend.hidden = colour === "plain";
    if (legend.hidden) return;
    const labels = colour === "force"
      ? [-1, -0.25, 0, 0.25, 1].map((share) => newtons(share * force.limit))
      : [temperature.low, temperature.high].map((value) => `${value.toFixed(0)} °C`);
    title.textContent = colour === "force" ? "Beam force, compression to tension" : "Temperature";
    for (const [name, { ramps }] of [["--light-ramp", LIGHT], ["--dark-ramp", DARK]]) {
      bar.style.setProperty(name, ramps[colour].map((stop) => css(stop)).join());
    }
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

  stepBy(frames) {
    const { times } = this.scene;
    this.pose.set(this.time, "plain", 1); // a key may come before the last one's frame is drawn
    this.seek(times[clamp(this.pose.frame + frames, 0, times.length - 1)]);
  }

  orbit(across, down) {
    this.look({ yaw: this.view.yaw - across, pitch: clamp(this.view.pitch + down, -1.57, 1.57) });
  }

  pan(dx, dy) {
    const { view, canvas: { clientHeight } } = this;
    this.look({ panX: view.panX + dx / clientHeight, panY: view.panY + dy / clientHeight });
  }

  // The pixel `about` stays where it is.
  zoom(factor, about = [this.canvas.clientWidth / 2, this.canvas.clientHeight / 2]) {
    const { view, canvas: { clientWidth, clientHeight } } = this;
    const zoom = clamp(view.zoom * factor, 0.1, 40), grown = zoom / view.zoom;
    const x = (about[0] - clientWidth / 2) / clientHeight, y = about[1] / clientHeight - 0.5;
    this.look({ zoom, panX: x + (view.panX - x) * grown, panY: y + (view.panY - y) * grown });
  }

  pickAt([x, y], within) {
    this.pick(this.painter.nodeAt(x, y, within));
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
    const { scrub, clock, speed, colour, magnify } = this.controls, { pose, canvas } = this;
    this.request = undefined;
    if (!pose || !canvas.clientWidth) return;
    if (this.playing) {
      const elapsed = ((now - (this.lastTick ?? now)) / 1000) * speed.value;
      this.time = this.start + ((this.time - this.start + elapsed) % this.duration);
      this.lastTick = now;
      this.redraw();
    }
    pose.set(this.time, colour.value, +magnify.value);
    const style = this.style(darkPage.matches ? DARK : LIGHT, this.picked);
    this.painter.draw(pose, style, canvas.clientWidth, canvas.clientHeight, Math.min(devicePixelRatio, 2));
    scrub.value = (this.time - this.start) / (this.duration || 1);
    clock.value = scrub.ariaValueText = this.seconds(this.time);
    this.part("broken").textContent = this.damage(pose);
    this.showNode();
  }

  // The moment that the reader has gone to, or else the one chosen for printing, which needs no unpacking.
  drawStill() {
    const { scene, controls: { colour, magnify } } = this, moved = this.pose && this.time > this.start;
    const pose = moved ? this.pose : new Pose({ ...scene, ...scene.still });
    const time = moved ? this.time : scene.still.times[0], motion = moved ? +magnify.value : 1;
    pose.set(time, colour.value, motion);
    // Turned as on screen, but whole: a zoom made for another shape of picture would cut it off.
    const view = { ...HOME, yaw: this.view.yaw, pitch: this.view.pitch };
    new Painter(this.part("still"), scene).draw(pose, { ...this.style(LIGHT, -1), view, bold: true }, ...STILL);
    const notes = [`At ${this.seconds(time)}`, motion > 1 && `motion × ${motion}`, this.damage(pose)];
    this.part("caption").textContent = notes.filter(Boolean).join(", ");
  }

  style(theme, picked) {
    const { colour, surfaces } = this.controls;
    return { view: this.view, theme, colour: colour.value, surfaces: surfaces?.checked, picked };
  }

  seconds(time) {
    return `${time.toFixed(this.duration < 1 ? 4 : 3)} s`;
  }

  damage({ brokenBeams: { size } }) {
    return size ? `${size} ${size > 1 ? "beams" : "beam"} broken` : "";
  }

  // Above the node, clear of a finger, and inside the picture.
  showNode() {
    const { picked, pose, canvas, scene } = this, label = this.part("node");
    label.hidden = picked < 0;
    if (label.hidden) return;
    const place = pose.position(picked).map((value) => value.toFixed(3)).join(", ");
    const heat = scene.temperature ? `\n${pose.temperature(picked).toFixed(1)} °C` : "";
    label.textContent = `${scene.names[picked]}\n${place} m${heat}`;
    const [x, y] = this.painter.screen.subarray(3 * picked), { offsetWidth, offsetHeight } = label;
    label.style.left = `${clamp(x - offsetWidth / 2, 0, canvas.clientWidth - offsetWidth)}px`;
    label.style.top = `${clamp(y - offsetHeight - 14, 0, canvas.clientHeight - offsetHeight)}px`;
  }
}

for (const root of document.querySelectorAll(".replay")) new Player(root);
