// The recorded run, and the model at one time in it.

// The reverse of _pack in scene.py.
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

async function unpackScene(scene) {
  const frames = scene.times.length, { force, temperature, terrain } = scene;
  scene.positions = await unpack(scene.positions, frames);
  for (const field of [force, temperature]) {
    if (field) field.values = await unpack(field.values, frames);
  }
  if (terrain) terrain.heights = await unpack(terrain.heights, terrain.shape[0]);
}

// Offsets of the nodes, then the posts, from the camera's focus; colour levels; and what has broken.
class Pose {
  constructor(scene) {
    this.scene = scene;
    this.offsets = new Float32Array(3 * (scene.names.length + scene.plates.length));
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
    const brokenBy = (breaks) => new Set(breaks.filter(([, at]) => at <= times[this.frame]).map(([i]) => i));
    this.brokenBeams = brokenBy(this.scene.beamBreaks);
    this.tornTriangles = brokenBy(this.scene.triangleBreaks);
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
