import { get, query, repeat, sleep } from "./api.js";
import { drawBoxes } from "./boxes.js";
import { $, element, notify } from "./dom.js";
import { bitrate, counted, duration, size, when } from "./format.js";
import { inTurn } from "./turns.js";

const MAX_WATCHED = 24;
const POSTER_AFTER_MS = 4000; // without a live frame

class Tile {
  visible = false;
  #shown = { atMs: -Infinity, until: null, time: -Infinity, recording: null };
  #fetching = false;
  #picture = element("img", { alt: "" });
  #boxes = element("div", { className: "fit boxes" });
  #frame = element("div", { className: "fit" }, this.#picture, this.#boxes);
  #stamp = element("span", { className: "stamp", hidden: true });
  #notice = element("div", { className: "notice", hidden: true });
  #state = element("span");
  #facts = element("span", { className: "quiet" });

  constructor(name) {
    this.root = element(
      "a", { className: "card", href: `#playback?${query({ camera: name })}` },
      element("div", { className: "stage" }, this.#frame, this.#stamp, this.#notice),
      element("div", { className: "caption" }, element("strong", { title: name }, name), this.#state, this.#facts),
    );
  }

  describe(camera) {
    this.camera = camera;
    const [text, tone] = stateOf(camera);
    Object.assign(this.#state, { textContent: text, className: `state ${tone}` });
    this.#facts.textContent = factsOf(camera).filter(Boolean).join(" · ");
    if (!camera.recordings) notify(this.#notice, "No picture yet");
  }

  show(shot) {
    const last = this.#shown;
    if (shot.recording === last.recording && shot.offset < last.offset) return;
    Object.assign(last, { atMs: performance.now(), recording: shot.recording, offset: shot.offset });
    this.#picture.src = shot.picture;
    this.#frame.style.setProperty("--aspect", shot.aspect);
    Object.assign(this.#stamp, { hidden: false, textContent: when(shot.time) });
    drawBoxes(this.#boxes, shot);
    notify(this.#notice, null);
  }

  async refreshPoster(signal) {
    const { name, until } = this.camera;
    const stale = until !== this.#shown.until && performance.now() - this.#shown.atMs > POSTER_AFTER_MS;
    if (!this.visible || !stale || this.#fetching) return;
    this.#fetching = true;
    try {
      this.show(await inTurn(() => get("/api/poster", { camera: name }, signal)));
      this.#shown.until = until;
    } catch (error) {
      if (!this.#shown.recording) notify(this.#notice, error.status === 404 ? "No picture yet" : error.message);
    }
    this.#fetching = false;
  }
}

function stateOf({ link, source }) {
  if (link === "ended") return ["Ended", "quiet"];
  if (link === "lost") return ["Link lost", "bad"];
  return source === "streaming" ? ["Live", "good"] : [`Camera ${source}`, "warn"];
}

function factsOf(camera) {
  const waiting = camera.spool_bytes > 1e5 && `${size(camera.spool_bytes)} waiting`;
  if (camera.link === "connected") {
    const detector = camera.detector_backend && `detector on ${camera.detector_backend}`;
    return [bitrate(camera.bits_per_s), `lag ${duration(camera.lag_s)}`, waiting, detector];
  }
  const heard = camera.link === "lost" && camera.last_heard && `last heard ${when(camera.last_heard)}`;
  return [counted(camera.recordings, "recording"), heard, waiting];
}

export function showLive(_, signal) {
  const tiles = new Map();
  const watcher = new IntersectionObserver((changes) => {
    const visible = new Map(changes.map((change) => [change.target, change.isIntersecting]));
    for (const tile of tiles.values()) {
      tile.visible = visible.get(tile.root) ?? tile.visible;
      tile.refreshPoster(signal);
    }
  });
  signal.addEventListener("abort", () => watcher.disconnect());
  $("#grid").replaceChildren();

  repeat(2000, signal, async () => {
    const cameras = await get("/api/cameras", {}, signal).catch((error) => {
      if (!signal.aborted && !tiles.size) $("#grid").replaceChildren(element("p", { className: "empty" }, error.message));
    });
    if (!cameras) return;
    $("#no-cameras").hidden = cameras.length > 0;
    for (const camera of cameras) {
      if (!tiles.has(camera.name)) tiles.set(camera.name, new Tile(camera.name));
      const tile = tiles.get(camera.name);
      tile.describe(camera);
      tile.refreshPoster(signal);
      watcher.observe(tile.root);
    }
    const roots = cameras.map(({ name }) => tiles.get(name).root);
    if (roots.some((root) => !root.isConnected) || !roots.length) $("#grid").replaceChildren(...roots);
  });

  let after = 0;
  repeat(40, signal, async () => {
    const watched = [...tiles.values()].filter((tile) => tile.visible && tile.camera.link === "connected");
    if (!watched.length) return sleep(200);
    try {
      const camera = watched.slice(0, MAX_WATCHED).map((tile) => tile.camera.name);
      const answer = await get("/api/live", { camera, after }, signal);
      after = answer.after;
      for (const shot of answer.shots) tiles.get(shot.camera).show(shot);
    } catch {
      await sleep(1000); // the banner says why
    }
  });
}
