import { element, percent } from "./dom.js";

export function colourOf(label) {
  const hue = [...label].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 359, 3);
  return `hsl(${hue} 90% 64%)`;
}

export function drawBoxes(layer, frame) {
  if (frame) layer.style.setProperty("--aspect", frame.aspect);
  // The best score comes last, on top.
  layer.replaceChildren(...(frame?.objects ?? []).map((object) => boxOf(object, frame)).reverse());
}

function boxOf({ label, score, box }, { width, height }) {
  const [left, top, right, bottom] = box.map((side, place) => side / (place % 2 ? height : width));
  const made = element("div", { className: "box" }, element("span", {}, `${label} ${score.toFixed(2)}`));
  made.classList.toggle("high", top < 0.06);
  made.classList.toggle("far", left > 0.8);
  made.style.setProperty("--colour", colourOf(label));
  Object.assign(made.style, {
    left: percent(left), top: percent(top), width: percent(right - left), height: percent(bottom - top),
  });
  return made;
}
