// The playback page: joins the player, the timeline and their controls.
import { get, query, repeat } from "./api.js";
import { openCompare } from "./compare.js";
import { $, notify, offer } from "./dom.js";
import { openDownload } from "./download.js";
import { duration, when } from "./format.js";
import { Player } from "./player.js";
import { describeGap, drawTimeline, placePlayhead } from "./timeline.js";

const SHORTEST_VIEW_S = 2;
const LONGEST_VIEW_S = 3e8;
const NEAR_END_S = 30; // a camera opens this long before its newest frame
const SKIPPED_GAP_S = 2;

const player = new Player();
let camera, timeline, current, leaving;
let view = {}; // since and until; neither, for all
let loads = 0;

const now = () => current.since + player.offset;

export function showPlayback(values, signal) {
  [camera, leaving, view, timeline, current] = [values.camera, signal, {}, null, null];
  $("#player").hidden = $("#no-recordings").hidden = true;
  signal.addEventListener("abort", () => {
    player.close();
    $("#position").textContent = "";
    notify($("#notice"), null);
    for (const dialog of ["#compare", "#download"]) $(dialog).close();
  });
  repeat(4000, signal, async () => {
    try {
      await (current ? refresh() : open(values));
    } catch (error) {
      if (signal.aborted || current) return; // the banner says why
      $("#player").hidden = true;
      $("#no-recordings").hidden = false;
      $("#no-recordings p").textContent = error.message;
    }
  });
}

async function open({ at, recording }) {
  const names = (await get("/api/cameras", {}, leaving)).filter((one) => one.recordings).map((one) => one.name);
  if (!names.length) throw new Error("The store holds no recordings yet.");
  camera ??= names[0];
  offer($("#camera"), names.map((name) => [name, name]), camera);
  await refresh();
  const time = Number(at);
  if (time && timeline.until - timeline.since > 600) await look(time - 150, time + 150);
  const chosen = timeline.recordings.find(({ id }) => id === recording) ?? (time ? recordingAt(time) : timeline.recordings.at(-1));
  if (!chosen) throw new Error("The store holds no recording from that time.");
  const isShort = chosen.until - chosen.since < 10 * NEAR_END_S;
  pick(chosen, time || (isShort ? chosen.since : chosen.until - NEAR_END_S));
}

async function refresh() {
  const load = ++loads;
  const answer = await get("/api/timeline", { camera, ...view }, leaving);
  if (load !== loads) return;
  timeline = answer;
  current = timeline.recordings.find(({ id }) => id === current?.id) ?? current;
  $("#no-recordings").hidden = true;
  $("#player").hidden = false;
  drawTimeline(timeline, pick);
  listRecordings();
  showPosition();
}

function look(since, until) {
  view = since === undefined ? {} : { since: since.toFixed(3), until: until.toFixed(3) };
  return refresh().catch(() => {});
}

function listRecordings() {
  const listed = [...new Set([...timeline.recordings, current])].filter(Boolean).reverse();
  const text = ({ since, until, ended, clock }) =>
    `${when(since)} · ${duration(until - since)}${ended ? "" : " so far"}${clock === "doubtful" ? " · doubtful clock" : ""}`;
  offer($("#recording"), listed.map((one) => [one.id, text(one)]), current?.id);
}

/** Replayed files can overlap in time, and then the one that is open stays so. */
function recordingAt(time) {
  const covers = (one) => one && one.since <= time && time < one.until;
  const { recordings } = timeline;
  return covers(current) ? current : recordings.findLast(covers) ?? recordings.find((one) => one.since > time) ?? recordings.at(-1);
}

function pick(recording, time) {
  if (!recording) return;
  current = recording;
  listRecordings();
  const within = Math.max(recording.since, Math.min(time, recording.until - 0.002));
  history.replaceState(null, "", `#playback?${query({ camera, recording: recording.id, at: within.toFixed(6) })}`);
  return player.seek(recording.id, within - recording.since);
}

const goTo = (time) => pick(recordingAt(time), time);

/** Between two recordings, the earlier one. */
function goBack(time) {
  pick(time >= current.since ? current : timeline.recordings.findLast((one) => one.since <= time) ?? current, time);
}

function showPosition() {
  if (!current || !timeline) return;
  const { frame, part, playing } = player;
  $("#play").textContent = playing ? "Pause" : "Play";
  $("#position").textContent = when(now()) + (frame ? ` · frame ${frame.frame}` : "");
  $("#open-compare").disabled = !(frame && part);
  if (part || !$("#notice").hidden) $("#quick-choice").hidden = Boolean(part?.stored);
  placePlayhead(timeline, now());
  if (part) showGap();
}

/** A video holds its last picture through a gap, which must not pass for a still scene. */
function showGap() {
  const gap = current.gaps.find(({ reason, since, until }) => reason !== "dropped" && since < now() && now() < until - 0.01);
  const text = gap ? `Gap: ${describeGap(gap)}` : "";
  if ($("#notice").textContent !== text) notify($("#notice"), text);
  if (gap && player.playing && gap.until - now() > SKIPPED_GAP_S && gap.until < current.until) pick(current, gap.until);
}

function zoom(factor) {
  const { since, until } = timeline;
  const middle = since <= now() && now() <= until ? now() : (since + until) / 2;
  const half = Math.min(LONGEST_VIEW_S, Math.max(SHORTEST_VIEW_S, (until - since) * factor)) / 2;
  look(middle - half, middle + half);
}

function pan(share) {
  const shift = (timeline.until - timeline.since) * share;
  look(timeline.since + shift, timeline.until + shift);
}

async function toggle() {
  const playing = !player.playing;
  if (playing && !player.recording) pick(current, now());
  else if (playing && current.ended && now() > current.until - 0.02) await pick(current, current.since);
  player.play(playing);
}

player.onChange = showPosition;
player.onEnd = () => {
  const { recordings } = timeline;
  const next = recordings[recordings.indexOf(current) + 1];
  if (next && recordings.includes(current)) pick(next, next.since);
  else if (current.ended) player.play(false);
  else setTimeout(() => player.playing && player.play(true), 2000); // more is on its way
};

$("#play").onclick = $("#film").onclick = toggle;
$("#back").onclick = () => player.step(-1);
$("#forward").onclick = () => player.step(1);
$("#show-boxes").onchange = ({ target }) => ($("#boxes").hidden = !target.checked);
$("#quick").onchange = ({ target }) => {
  player.decoder = target.checked ? "linear" : null;
  player.seek(current.id, player.offset, { reload: true });
};
$("#camera").onchange = ({ target }) => (location.hash = `#playback?${query({ camera: target.value })}`);
$("#recording").onchange = ({ target }) => pick(timeline.recordings.find(({ id }) => id === target.value), 0);
$("#open-compare").onclick = () => {
  player.play(false);
  openCompare(current.id, player.frame, player.part.omp_is_linear);
};
$("#open-download").onclick = () => openDownload(current, now(), player.decoder);
$("#earlier").onclick = () => pan(-0.5);
$("#later").onclick = () => pan(0.5);
$("#zoom-in").onclick = () => zoom(1 / 4);
$("#zoom-out").onclick = () => zoom(4);
$("#whole").onclick = () => look();
$("#track").onclick = ({ clientX }) => {
  const { left, width } = $("#track").getBoundingClientRect();
  goTo(timeline.since + ((clientX - left) / width) * (timeline.until - timeline.since));
};

const stride = () => Math.max(0.5, (timeline.until - timeline.since) / 50);
const KEYS = {
  " ": toggle,
  ",": () => player.step(-1),
  ".": () => player.step(1),
  b: () => $("#show-boxes").click(),
  "+": () => zoom(1 / 4),
  "-": () => zoom(4),
  ArrowLeft: () => goBack(now() - stride()),
  ArrowRight: () => goTo(now() + stride()),
  Home: () => goTo(timeline.since),
  End: () => goTo(timeline.until),
};
addEventListener("keydown", (event) => {
  const taken = event.target.closest(`select, dialog${event.key === " " ? ", button, input" : ""}`);
  if (!KEYS[event.key] || taken || event.ctrlKey || event.metaKey || event.altKey || !current || leaving.aborted) return;
  event.preventDefault();
  KEYS[event.key]();
});
