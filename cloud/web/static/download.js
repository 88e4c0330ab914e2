import { made } from "./api.js";
import { $, element, notify } from "./dom.js";
import { fromField, toField } from "./format.js";

const form = $("#clip");
const notice = $("#download-notice");
let loading = new AbortController();

export function openDownload(recording, time, decoder) {
  const isShort = recording.until - recording.since <= Number(form.seconds.value);
  form.since.value = toField(isShort ? recording.since : time);
  form.onsubmit = (event) => {
    event.preventDefault();
    save(recording, decoder);
  };
  notify(notice, null);
  $("#download").showModal();
}

async function save(recording, decoder) {
  loading.abort();
  const { signal } = (loading = new AbortController());
  const start = Math.max(0, fromField(form.since.value) - recording.since);
  const values = { start, end: start + Number(form.seconds.value), boxes: form.boxes.checked, decoder };
  const onProgress = (share) => notify(notice, "Making the clip…", share);
  onProgress(0);
  try {
    const href = await made(`/api/recordings/${recording.id}/clip.mp4`, values, signal, onProgress);
    element("a", { href, download: "" }).click();
    $("#download").close();
  } catch (error) {
    if (!signal.aborted) notify(notice, error.message);
  }
}

$("#download").onclose = () => loading.abort();
