// Shows the page that the address names, and keeps the header up to date.
import { get, repeat } from "./api.js";
import { $ } from "./dom.js";
import { DECODERS } from "./format.js";
import { showLive } from "./live.js";
import { showPlayback } from "./playback.js";
import { showSearch } from "./search.js";

const PAGES = new Map([["live", showLive], ["playback", showPlayback], ["search", showSearch]]);
let leaving = new AbortController();

function route() {
  const [asked, values] = location.hash.slice(1).split("?");
  const name = PAGES.has(asked) ? asked : "live";
  leaving.abort();
  leaving = new AbortController();
  for (const page of PAGES.keys()) {
    $(`#${page}`).hidden = page !== name;
    $(`nav [href="#${page}"]`).ariaCurrent = page === name ? "page" : null;
  }
  PAGES.get(name)(Object.fromEntries(new URLSearchParams(values)), leaving.signal);
}

async function showStatus() {
  let trouble;
  try {
    const { decoder, backend, storing_trouble } = await get("/api/status");
    $("#backend").textContent = DECODERS[decoder] + (backend ? ` on ${backend}` : "");
    trouble = storing_trouble && `The cloud cannot store, so edges keep their video: ${storing_trouble}.`;
  } catch (error) {
    trouble = `${error.message} Trying again…`;
  }
  $("#banner").hidden = !trouble;
  if (trouble && $("#banner").textContent !== trouble) $("#banner").textContent = trouble;
}

addEventListener("hashchange", route);
route();
repeat(3000, new AbortController().signal, showStatus);
