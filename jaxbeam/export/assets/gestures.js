// Mouse, fingers and keys on the picture. The canvas's touch-action leaves a vertical swipe to the page.
const TAP_SLIP = 8; // px that a finger may move in a tap
const POINTER_REACH = 10, FINGER_REACH = 28; // px from a node
const PIXELS_PER_RADIAN = 160;
const KEY_TURN = Math.PI / 24, KEY_ZOOM = 1.2;

function listenToPointers(player) {
  const { canvas } = player, held = new Map();
  let pressed; // where the only pointer went down, until it moves away
  const place = (event) => {
    const { left, top } = canvas.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  };
  const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    held.set(event.pointerId, place(event));
    pressed = held.size === 1 ? place(event) : undefined;
  };
  canvas.onpointermove = (event) => {
    const now = place(event), last = held.get(event.pointerId), finger = event.pointerType !== "mouse";
    if (!last) return player.pickAt(now, POINTER_REACH);
    if (pressed && finger) {
      if (apart(now, pressed) < TAP_SLIP) return;
      // The browser is about to take this swipe for scrolling, so it must not tilt the view first.
      const upright = Math.abs(now[1] - pressed[1]) > Math.abs(now[0] - pressed[0]);
      if (upright && getComputedStyle(canvas).touchAction !== "none") return;
    }
    pressed = undefined;
    held.set(event.pointerId, now);
    const dx = now[0] - last[0], dy = now[1] - last[1];
    const other = [...held].find(([id]) => id !== event.pointerId)?.[1];
    if (other) {
      player.zoom(apart(now, other) / apart(last, other) || 1, mix(last, other, 0.5));
      player.pan(dx / 2, dy / 2);
    } else if (event.shiftKey || event.buttons > 1) player.pan(dx, dy);
    else player.orbit(dx / PIXELS_PER_RADIAN, dy / PIXELS_PER_RADIAN);
  };
  canvas.onpointerup = canvas.onpointercancel = (event) => {
    held.delete(event.pointerId);
    if (pressed && event.type === "pointerup" && event.pointerType !== "mouse") player.pickAt(pressed, FINGER_REACH);
    pressed = undefined;
  };
  canvas.onpointerleave = (event) => {
    if (event.pointerType === "mouse") player.pick(-1);
  };
  canvas.oncontextmenu = (event) => event.preventDefault();
  // Two fingers that move up or down together must not scroll the page.
  canvas.addEventListener("touchmove", (event) => {
    if (event.targetTouches.length > 1 && event.cancelable) event.preventDefault();
  }, { passive: false });
  // Inside a report the wheel scrolls the page until the viewer has been clicked. A touchpad's pinch sets ctrlKey.
  canvas.addEventListener("wheel", (event) => {
    if (document.activeElement !== canvas && !event.ctrlKey) return;
    event.preventDefault();
    const notches = event.deltaY / (event.deltaMode ? 3 : event.ctrlKey ? 15 : 100);
    player.zoom(KEY_ZOOM ** -clamp(notches, -2, 2), place(event));
  }, { passive: false });
}

function listenToKeys(player) {
  const turn = (across, down) => () => player.orbit(across * KEY_TURN, down * KEY_TURN);
  const left = turn(-1, 0), right = turn(1, 0), up = turn(0, -1), down = turn(0, 1);
  const closer = () => player.zoom(KEY_ZOOM);
  const shifted = { arrowleft: left, arrowright: right };
  const actions = {
    " ": () => player.setPlaying(!player.playing),
    arrowleft: () => player.stepBy(-1),
    arrowright: () => player.stepBy(1),
    home: () => player.stepBy(-Infinity),
    end: () => player.stepBy(Infinity),
    arrowup: up, arrowdown: down, w: up, a: left, s: down, d: right,
    "+": closer, "=": closer,
    "-": () => player.zoom(1 / KEY_ZOOM),
    0: () => player.look(HOME),
  };
  player.canvas.onkeydown = (event) => {
    const key = event.key.toLowerCase(), action = (event.shiftKey && shifted[key]) || actions[key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return; // those are the browser's
    event.preventDefault();
    action();
  };
}
