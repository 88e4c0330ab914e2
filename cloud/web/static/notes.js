// A recording's frames with their objects, fetched a few seconds at a time.
import { get } from "./api.js";

const WINDOW_S = 4;
const KEPT_WINDOWS = 16;
const SLACK_S = 0.0005; // video times are rounded

export class Notes {
  #windows = new Map();

  constructor(recording) {
    this.recording = recording;
  }

  /** The frame that shows at `offset`. */
  async at(offset) {
    const place = Math.floor((offset + SLACK_S) / WINDOW_S);
    this.#window(place + 1);
    const frames = (await Promise.all([this.#window(place - 1), this.#window(place)])).flat();
    return frames.findLast((frame) => frame.offset <= offset + SLACK_S);
  }

  /** The frame before or after `frame`, if it is near. */
  async beside(frame, direction) {
    const place = Math.floor(frame.offset / WINDOW_S);
    const frames = (await Promise.all([-1, 0, 1].map((step) => this.#window(place + step)))).flat();
    return frames[frames.findIndex((other) => other.frame === frame.frame) + direction];
  }

  #window(place) {
    if (place < 0) return [];
    if (!this.#windows.has(place)) {
      const range = { start: place * WINDOW_S, end: (place + 1) * WINDOW_S };
      const forget = () => setTimeout(() => this.#windows.delete(place), 1000);
      const failed = () => (forget(), []);
      this.#windows.set(place, get(`/api/recordings/${this.recording}/frames`, range).catch(failed));
      if (this.#windows.size > KEPT_WINDOWS) this.#windows.delete(this.#windows.keys().next().value);
    }
    return this.#windows.get(place);
  }
}
