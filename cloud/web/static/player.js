// Plays a recording part by part, on two video elements so that the next part is ready in time.
import { get, made } from "./api.js";
import { drawBoxes } from "./boxes.js";
import { $, notify } from "./dom.js";
import { Notes } from "./notes.js";

const INTO_FRAME_S = 0.001; // a seek to a frame's very start may show the one before

export class Player {
  recording = null;
  part = null;
  frame = null;
  offset = 0;
  playing = false;
  decoder = null;
  onChange = () => {};
  onEnd = () => {};
  #videos = [...$("#film").querySelectorAll("video")];
  #loading = new AbortController();
  #next = null;
  #notes = null;

  constructor() {
    for (const video of this.#videos) {
      video.onended = () => this.part && video === this.#video && this.#goOn();
      video.onseeked = () => this.#follow();
    }
    const eachPaint = () => {
      if (this.playing) this.#follow();
      requestAnimationFrame(eachPaint);
    };
    eachPaint();
  }

  get #video() {
    return this.#videos[0];
  }

  async seek(recording, offset, { reload = false } = {}) {
    const { part } = this;
    offset = Math.max(0, offset);
    if (!reload && part && recording === this.recording && part.start <= offset && offset < part.end) {
      this.#video.currentTime = offset - part.start + INTO_FRAME_S;
      return this.#follow();
    }
    this.#abandon();
    Object.assign(this, { recording, offset });
    await this.#enter(this.#fetch(offset), offset);
  }

  play(playing) {
    this.playing = playing;
    if (this.part && playing && this.#video.ended) this.#goOn();
    else if (this.part && playing) this.#video.play().catch(() => {});
    else this.#video.pause();
    this.onChange();
  }

  async step(direction) {
    this.play(false);
    const frame = this.frame && (await this.#notes.beside(this.frame, direction));
    if (frame) await this.seek(this.recording, frame.offset);
  }

  close() {
    this.#abandon();
    Object.assign(this, { recording: null, frame: null, playing: false });
    for (const video of this.#videos) video.hidden = true;
    drawBoxes($("#boxes"), null);
  }

  #abandon() {
    this.#loading.abort();
    this.#loading = new AbortController();
    this.part = this.#next = null;
    this.#video.pause();
  }

  /** Loads the part at `offset` into the spare element. Its `result` is that part or an error. */
  #fetch(offset) {
    const { signal } = this.#loading;
    const spare = this.#videos[1];
    const fetching = { onProgress: () => {} };
    fetching.result = (async () => {
      const part = await get(`/api/recordings/${this.recording}/part`, { offset: offset.toFixed(6) }, signal);
      const onProgress = (share) => fetching.onProgress(share);
      spare.src = part.stored ? part.video : await made(part.video, { decoder: this.decoder }, signal, onProgress);
      await new Promise((resolve, reject) => {
        spare.onloadedmetadata = resolve;
        spare.onerror = () => reject(new Error("This video could not be loaded or played."));
      });
      return part;
    })().catch((error) => error);
    return fetching;
  }

  /** Without an `offset`, it goes on from the part before. */
  async #enter(fetching, offset) {
    const { signal } = this.#loading;
    const before = this.part;
    this.part = this.#next = null;
    fetching.onProgress = (share) => notify($("#notice"), "Reconstructing…", share);
    this.onChange();
    const part = await fetching.result;
    if (signal.aborted) return;
    notify($("#notice"), null);
    if (part instanceof Error) {
      if (before && part.status === 404) {
        this.part = before;
        return this.onEnd();
      }
      this.close();
      notify($("#notice"), part.message);
      return this.onChange();
    }
    this.part = part;
    this.#notes = new Notes(this.recording); // a live recording has grown meanwhile
    this.#videos.reverse().forEach((video, place) => (video.hidden = place > 0));
    $("#film").style.setProperty("--aspect", part.aspect);
    const wanted = Math.max(0, (offset ?? 0) - part.start);
    if (wanted) this.#video.currentTime = wanted + INTO_FRAME_S;
    this.play(this.playing);
    await this.#follow();
  }

  #goOn() {
    // A part that was not there when it was asked for ahead may be there now.
    this.#enter(this.#next?.failed === false ? this.#next : this.#fetch(this.part.end));
  }

  async #follow() {
    const { part } = this;
    if (!part) return;
    const offset = (this.offset = part.start + this.#video.currentTime);
    if (this.playing && !this.#next) {
      const next = (this.#next = Object.assign(this.#fetch(part.end), { failed: false }));
      next.result.then((result) => (next.failed = result instanceof Error));
    }
    const frame = await this.#notes.at(Math.min(offset, part.end - INTO_FRAME_S));
    if (part !== this.part || offset !== this.offset) return;
    if (frame !== this.frame) drawBoxes($("#boxes"), (this.frame = frame));
    this.onChange();
  }
}
