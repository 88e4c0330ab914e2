// Draws a camera's recordings, gaps and objects.
import { colourOf } from "./boxes.js";
import { $, element, percent } from "./dom.js";
import { counted, duration, utcOffset, when } from "./format.js";

const MAX_CLASSES = 8;
const MAX_LISTED_GAPS = 50;
const BRIDGED_S = 0.5; // or a close view would show each frame as a stripe
const DAY = 86400;
const TICK_STEPS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, DAY, 2 * DAY, 7 * DAY];
const CLOCKS = {
  doubtful: "Doubtful clock: the edge's was unset or jumped, so the date may be wrong. Order and lengths hold.",
  corrected: "Corrected clock: the edge's was wrong, so these times are the cloud's.",
};

export function describeGap({ since, until, frames, explanation }) {
  const extent = [until > since && duration(until - since), frames && counted(frames, "frame")].filter(Boolean);
  return `${explanation}${extent.length ? ` (${extent.join(", ")})` : ""}`;
}

export function drawTimeline(timeline, onPick) {
  const { since, until, bins, recordings, objects } = timeline;
  const bar = (from, to, properties, ...children) => {
    const [left, right] = [from, to].map((time) => Math.min(1, Math.max(0, (time - since) / (until - since))));
    const made = element("div", properties, ...children);
    Object.assign(made.style, { left: `min(${percent(left)}, 100% - 3px)`, width: percent(right - left) });
    return made;
  };
  const lane = (bars, kind = "") => element("div", { className: `lane ${kind}` }, ...bars);
  const gaps = recordings.flatMap((recording) => recording.gaps.map((gap) => ({ ...gap, recording })));
  const video = lane([
    ...recordings.map((one) => bar(one.since, one.until, { className: one.clock, title: CLOCKS[one.clock] ?? "" })),
    ...gaps.map((gap) => bar(gap.since, gap.until, { className: `gap ${gap.reason}`, title: describeGap(gap) })),
  ]);

  const timeOf = (bin) => since + (bin * (until - since)) / bins;
  const classes = classLanes(objects);
  const found = classes.map(([label, occupied]) => {
    const made = lane(runsOf(occupied, (BRIDGED_S * bins) / (until - since)).map(([first, end]) => bar(timeOf(first), timeOf(end), { title: label })));
    made.style.setProperty("--colour", colourOf(label));
    return made;
  });
  const ticks = ticksOf(since, until).map(([time, text]) => bar(time, time, {}, text));
  $("#lanes").replaceChildren(video, ...found, lane(ticks, "ticks"));
  $("#lane-names").replaceChildren(
    ...["video", ...classes.map(([label]) => label)].map((name) => element("div", { title: name }, name)),
  );
  $("#range").textContent = `${when(since)} + ${duration(until - since)}`;
  listRemarks(timeline, gaps, onPick);
}

export function placePlayhead({ since, until }, time) {
  const share = (time - since) / (until - since);
  $("#playhead").hidden = !(share > -0.001 && share < 1.001);
  $("#playhead").style.left = percent(share);
  Object.assign($("#track"), { ariaValueMin: since, ariaValueMax: until, ariaValueNow: time, ariaValueText: when(time) });
}

function listRemarks({ recordings, complete }, gaps, onPick) {
  const remarks = [
    ...recordings.filter(({ clock }) => CLOCKS[clock]).map((one) => ["warn", one.since, CLOCKS[one.clock], one]),
    ...gaps.slice(-MAX_LISTED_GAPS).map((gap) => ["bad", gap.since, `Gap: ${describeGap(gap)}`, gap.recording]),
  ].map(([tone, time, text, recording]) => {
    const onclick = () => onPick(recording, time);
    return element("li", {}, element("button", { onclick }, element("span", { className: tone }, when(time)), ` ${text}`));
  });
  if (!complete || gaps.length > MAX_LISTED_GAPS) {
    remarks.unshift(element("li", { className: "warn" }, "There are more gaps or recordings here: zoom in to see them all."));
  }
  // Left alone if unchanged, as one of them may have the focus.
  if (remarks.map((one) => one.textContent).join("") !== $("#remarks").textContent) $("#remarks").replaceChildren(...remarks);
}

/** The commonest classes, and the rest together. */
function classLanes(objects) {
  const classes = Object.entries(objects).sort((a, b) => b[1].length - a[1].length);
  if (classes.length <= MAX_CLASSES) return classes;
  const rest = classes.splice(MAX_CLASSES - 1);
  return [...classes, [`${rest.length} others`, [...new Set(rest.flatMap(([, bins]) => bins))]]];
}

function runsOf(bins, slack) {
  const runs = [];
  for (const bin of [...bins].sort((a, b) => a - b)) {
    if (bin - runs.at(-1)?.[1] <= slack) runs.at(-1)[1] = bin + 1;
    else runs.push([bin, bin + 1]);
  }
  return runs;
}

function ticksOf(since, until) {
  const least = (until - since) / Math.max(2, $("#track").clientWidth / 80);
  const step = TICK_STEPS.find((step) => step >= least) ?? Math.ceil(least / DAY) * DAY;
  const shift = utcOffset(since);
  const ticks = [];
  for (let local = Math.ceil((since + shift) / step) * step; local - shift < until - least * 0.6; local += step) {
    const time = local - utcOffset(local - shift);
    ticks.push([time, when(time, local % DAY === 0 ? "day" : step < 60 ? "second" : "minute")]);
  }
  return ticks;
}
