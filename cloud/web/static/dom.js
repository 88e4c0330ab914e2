// Text only ever enters the page as text nodes: names and labels come from users.

export const $ = (selector) => document.querySelector(selector);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const percent = (share) => `${share * 100}%`;

/** `choices` are [value, text]. An open list is left alone unless they have changed. */
export function offer(select, choices, value) {
  if (select.dataset.choices !== JSON.stringify(choices)) {
    select.dataset.choices = JSON.stringify(choices);
    select.replaceChildren(...choices.map(([value, text]) => element("option", { value }, text)));
  }
  if (select.value !== value) select.value = value;
}

/** Shows a line, with a bar if `progress` is given. No text hides it. */
export function notify(notice, text, progress) {
  notice.hidden = !text;
  const bar = progress === undefined ? [] : [element("progress", progress ? { value: progress } : {})];
  notice.replaceChildren(text ?? "", ...bar);
}
