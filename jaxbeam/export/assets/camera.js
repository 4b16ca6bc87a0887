// From offsets in metres to pixels. A view's pan is in heights of the picture.
const HOME = { yaw: -0.65, pitch: 0.36, zoom: 1, panX: 0, panY: 0 };
const MARGINS = [12, 44]; // px at the sides, and above and below for the legend and the hint

class Camera {
  constructor({ yaw, pitch }, reach) {
    const cy = Math.cos(yaw), sy = Math.sin(yaw), cp = Math.cos(pitch), sp = Math.sin(pitch);
    this.right = [-sy, cy, 0];
    this.up = [-sp * cy, -sp * sy, cp];
    this.back = [cp * cy, cp * sy, sp];
    this.distance = 4.5 * reach;
    this.focal = 1;
    this.x = this.y = 0;
  }

  // At zoom 1, the box that the model stays in for the whole run just fits the home view.
  static framing(view, { box, reach }, width, height) {
    const home = new Camera(HOME, reach), camera = new Camera(view, reach), size = [width, height];
    let focal = Infinity;
    for (let corner = 0; corner < 8; corner++) {
      const seen = home.project(...box.map((half, axis) => ((corner >> axis) & 1 ? half : -half)), [], 0);
      for (const axis of [0, 1]) {
        const room = Math.max(size[axis] / 2 - MARGINS[axis], size[axis] / 3);
        focal = Math.min(focal, room / Math.abs(seen[axis]));
      }
    }
    camera.focal = focal * view.zoom;
    camera.x = width / 2 + view.panX * height;
    camera.y = height / 2 + view.panY * height;
    return camera;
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
