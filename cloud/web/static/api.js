import { $ } from "./dom.js";

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export function query(values) {
  const pairs = Object.entries(values).flatMap(([name, value]) => [value].flat().map((one) => [name, one]));
  return new URLSearchParams(pairs.filter(([, value]) => (value ?? "") !== ""));
}

export const withQuery = (path, values) => `${path}${path.includes("?") ? "&" : "?"}${query(values)}`;

/** Signs in where that is needed. A failure has a `message` to show, and the `status` if any. */
async function request(url, signal) {
  const response = await fetch(url, { signal }).catch((error) => {
    throw signal?.aborted ? error : new Error("The server cannot be reached.");
  });
  if (response.status === 401) return signIn().then(() => request(url, signal));
  if (response.ok) return response;
  const { detail = response.statusText } = await response.json().catch(() => ({}));
  const text = Array.isArray(detail) ? detail.map((one) => `${one.loc.at(-1)}: ${one.msg}`).join("; ") : detail;
  throw Object.assign(new Error(`${text.charAt(0).toUpperCase()}${text.slice(1)}.`), { status: response.status });
}

export const get = async (path, values = {}, signal) => (await request(withQuery(path, values), signal)).json();

/** Waits while the server makes something, and gives the URL from which it then comes at once. */
export async function made(path, values, signal, onProgress = () => {}) {
  for (;;) {
    const response = await request(withQuery(path, { ...values, wait: false }), signal);
    if (response.status !== 202) {
      response.body.cancel();
      return withQuery(path, values);
    }
    onProgress((await response.json()).progress);
  }
}

/** Runs `work` again and again while the page can be seen. */
export async function repeat(pauseMs, signal, work) {
  while (!signal.aborted) {
    if (!document.hidden) await work();
    await sleep(document.hidden ? 500 : pauseMs);
  }
}

let signingIn = null;

function signIn() {
  const dialog = $("#sign-in");
  const form = dialog.querySelector("form");
  signingIn ??= new Promise((resolve) => {
    dialog.onclose = () => signingIn && dialog.showModal();
    form.onsubmit = async (event) => {
      event.preventDefault();
      const headers = { authorization: `Bearer ${form.token.value.trim()}` };
      const response = await fetch("/api/session", { method: "POST", headers }).catch(() => null);
      dialog.querySelector("[role=alert]").textContent = response?.ok ? "" : "That token was not accepted.";
      if (!response?.ok) return form.token.select();
      signingIn = null;
      form.reset();
      dialog.close();
      resolve();
    };
    dialog.showModal();
  });
  return signingIn;
}
