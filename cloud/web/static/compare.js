// One frame from two decoders, with a slider between them.
import { made } from "./api.js";
import { $, notify, offer } from "./dom.js";
import { DECODERS } from "./format.js";

let path;
let loading = new AbortController();

export function openCompare(recording, frame, ompIsLinear) {
  path = `/api/recordings/${recording}/frames/${frame.frame}.png`;
  $("#compare-title").textContent = `Frame ${frame.frame}`;
  $("#omp-note").hidden = !ompIsLinear;
  $("#pair").style.setProperty("--aspect", frame.aspect);
  $("#compare").showModal();
  $("#split").focus();
  load();
}

async function load() {
  loading.abort();
  const { signal } = (loading = new AbortController());
  const sides = ["right", "left"].map((side) => [$(`#${side}-picture`), $(`#${side}-decoder`).value]);
  for (const [picture] of sides) picture.removeAttribute("src");
  try {
    for (const [picture, decoder] of sides) {
      const onProgress = (share) => notify($("#compare-notice"), `Reconstructing with ${DECODERS[decoder]}…`, share);
      onProgress(0);
      Object.assign(picture, { src: await made(path, { decoder }, signal, onProgress), alt: DECODERS[decoder] });
    }
    notify($("#compare-notice"), null);
  } catch (error) {
    if (!signal.aborted) notify($("#compare-notice"), error.message);
  }
}

offer($("#left-decoder"), Object.entries(DECODERS), "csvideonet");
offer($("#right-decoder"), Object.entries(DECODERS), "linear");
$("#left-decoder").onchange = $("#right-decoder").onchange = load;
$("#split").oninput = ({ target }) => $("#pair").style.setProperty("--split", `${target.value}%`);
$("#compare").onclose = () => loading.abort();
