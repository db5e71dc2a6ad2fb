// Lets a lineage graph be dragged and zoomed. Without this script it scrolls.

const KEYS = new Map([
  ["ArrowLeft", [60, 0]],
  ["ArrowRight", [-60, 0]],
  ["ArrowUp", [0, 60]],
  ["ArrowDown", [0, -60]],
]);
const SMALLEST_LEGIBLE = 0.7;
const LEAST_DRAG = 4;

/**
 * @param {Element} map
 * @param {SVGSVGElement} svg
 * @param {HTMLElement} controls
 */
function makeMovable(map, svg, controls) {
  const { x, y, width, height } = svg.viewBox.baseVal;
  // The point of the drawing that is in the middle, and the pixels for each of its units.
  const view = { x: 0, y: 0, scale: 1 };
  let dragged = 0;

  function draw() {
    const [wide, high] = [svg.clientWidth / view.scale, svg.clientHeight / view.scale];
    svg.setAttribute("viewBox", `${view.x - wide / 2} ${view.y - high / 2} ${wide} ${high}`);
  }

  function fit() {
    const scale = Math.min(1, svg.clientWidth / width, svg.clientHeight / height);
    Object.assign(view, { x: x + width / 2, y: y + height / 2, scale });
    draw();
  }

  /** @param {number} right @param {number} down */
  function move(right, down) {
    view.x = Math.min(Math.max(view.x - right / view.scale, x), x + width);
    view.y = Math.min(Math.max(view.y - down / view.scale, y), y + height);
    draw();
  }

  /** @param {number} factor */
  function zoom(factor) {
    view.scale = Math.min(Math.max(view.scale * factor, 0.02), 3);
    draw();
  }

  /** @param {SVGGraphicsElement} part */
  function centre(part) {
    const box = part.getBBox();
    Object.assign(view, { x: box.x + box.width / 2, y: box.y + box.height / 2 });
    draw();
  }

  map.classList.add("movable");
  controls.hidden = false;
  fit();
  const root = svg.querySelector(".root");
  if (view.scale < SMALLEST_LEGIBLE && root instanceof SVGGraphicsElement) {
    view.scale = SMALLEST_LEGIBLE;
    centre(root);
  }

  for (const button of controls.querySelectorAll("button")) {
    const factor = Number(button.dataset.zoom);
    button.addEventListener("click", () => (factor ? zoom(factor) : fit()));
  }
  svg.addEventListener("pointerdown", () => {
    dragged = 0;
  });
  svg.addEventListener("pointermove", (event) => {
    if (event.buttons === 1) {
      dragged += Math.hypot(event.movementX, event.movementY);
      move(event.movementX, event.movementY);
    }
  });
  svg.addEventListener("dragstart", (event) => event.preventDefault());
  svg.addEventListener("click", (event) => dragged > LEAST_DRAG && event.detail > 0 && event.preventDefault());
  // The wheel alone scrolls the page. A pinch comes with the Ctrl key.
  svg.addEventListener("wheel", (event) => {
    if (event.ctrlKey || event.metaKey) {
      event.preventDefault();
      zoom(Math.exp(-event.deltaY / 300));
    }
  });
  svg.parentElement?.addEventListener("focusin", ({ target }) => {
    if (target instanceof SVGGraphicsElement && target.matches(":focus-visible")) {
      centre(target);
    }
  });
  svg.parentElement?.addEventListener("keydown", (event) => {
    const step = KEYS.get(event.key);
    if (step) {
      event.preventDefault();
      move(step[0], step[1]);
    } else if (["+", "=", "-"].includes(event.key) && !event.ctrlKey && !event.metaKey) {
      zoom(event.key === "-" ? 0.77 : 1.3);
    }
  });
  addEventListener("resize", draw);
}

for (const map of document.querySelectorAll(".map")) {
  const [svg, controls] = [map.querySelector("svg"), map.querySelector(".controls")];
  if (svg && controls instanceof HTMLElement) {
    makeMovable(map, svg, controls);
  }
}
