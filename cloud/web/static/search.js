// An object is detected in every frame, so detections close in time share a card.
import { get, query } from "./api.js";
import { $, element, offer } from "./dom.js";
import { counted, fromField, toField, when } from "./format.js";
import { inTurn } from "./turns.js";

const CARDS = 24; // at a time
const PAGES = 8; // at most, to find them
const PAGE = 1000;
const PAUSE_S = 2; // this long without one ends a card
const LONGEST_S = 10;

const form = $("#filters");

class Card {
  constructor(detection) {
    Object.assign(this, { best: detection, newest: detection.time, oldest: detection.time, count: 1 });
  }

  takes(detection) {
    if (this.oldest - detection.time > PAUSE_S || this.newest - detection.time > LONGEST_S) return false;
    this.count += 1;
    this.oldest = detection.time;
    if (detection.score > this.best.score) this.best = detection;
    return true;
  }

  draw() {
    const { camera, recording, time, label, score, clock, thumbnail } = this.best;
    const stage = element("div", { className: "stage" }, "…");
    stage.dataset.thumbnail = thumbnail;
    const line = (text) => element("span", { className: "quiet" }, text);
    return element(
      "a", { className: "card", href: `#playback?${query({ camera, recording, at: time })}` }, stage,
      element(
        "div", { className: "caption" }, element("strong", { title: label }, label), score.toFixed(2),
        line(`${camera} · ${counted(this.count, "detection")}`),
        line(when(time) + (clock === "doubtful" ? " · doubtful clock" : "")),
      ),
    );
  }
}

async function showThumbnail(stage, signal) {
  if (signal.aborted) return;
  const picture = element("img", { src: stage.dataset.thumbnail, alt: "" });
  stage.replaceChildren(await picture.decode().then(() => picture, () => "No picture"));
}

async function fillForm(values, signal) {
  for (const name of ["since", "until"]) form[name].value = Number(values[name]) ? toField(Number(values[name])) : "";
  form.score.value = values.score ?? "";
  const [labels, cameras] = await Promise.all([get("/api/labels", {}, signal), get("/api/cameras", {}, signal)]);
  for (const [field, names] of [["label", labels], ["camera", cameras.map(({ name }) => name)]]) {
    const listed = [...new Set(["", ...names, values[field] ?? ""])];
    offer(form[field], listed.map((name) => [name, name || "Any"]), values[field] ?? "");
  }
}

export function showSearch(values, signal) {
  const watcher = new IntersectionObserver((changes) => {
    for (const { target } of changes.filter((change) => change.isIntersecting)) {
      watcher.unobserve(target);
      inTurn(() => showThumbnail(target, signal));
    }
  });
  signal.addEventListener("abort", () => watcher.disconnect());
  const [waiting, growing] = [[], new Map()];
  let after = "";
  let shown = 0;

  async function more() {
    $("#more").disabled = true;
    $("#found").textContent = "Searching…";
    try {
      for (let pages = 0; pages < PAGES && after !== null && waiting.length <= CARDS; pages++) {
        const page = await get("/api/detections", { ...values, limit: PAGE, after }, signal);
        after = page.next;
        for (const detection of page.detections) {
          const kind = detection.recording + detection.label;
          if (!growing.get(kind)?.takes(detection)) waiting.push(growing.set(kind, new Card(detection)).get(kind));
        }
      }
      for (const card of waiting.splice(0, CARDS)) {
        const kind = card.best.recording + card.best.label;
        if (growing.get(kind) === card) growing.delete(kind);
        shown += card.count;
        watcher.observe($("#results").appendChild(card.draw()).firstChild);
      }
      $("#found").textContent = shown ? `${counted(shown, "detection")}, newest first` : "Nothing matches.";
      $("#more").hidden = after === null && !waiting.length;
    } catch (error) {
      if (!signal.aborted) $("#found").textContent = error.message;
    }
    $("#more").disabled = false;
  }

  $("#results").replaceChildren();
  Object.assign($("#more"), { hidden: true, onclick: more });
  fillForm(values, signal).catch(() => {}); // the search fails alike, and says so
  more();
}

form.onsubmit = (event) => {
  event.preventDefault();
  const values = Object.fromEntries(new FormData(form));
  for (const name of ["since", "until"]) values[name] &&= fromField(values[name]);
  const hash = `#search?${query(values)}`;
  if (hash === location.hash) dispatchEvent(new Event("hashchange"));
  else location.hash = hash;
};
