// Asking the user, and telling them how it went.

import { h, update } from "./dom.js";
import { iconOf, message, toneOf } from "./marks.js";

const LOGGED_OUT = "That was not done, because you had to log in first. Try it again.";

export function toast(text, look = "accepted") {
  const element = h(".toast", { class: toneOf(look) }, iconOf(look), h("span", message(text)));
  document.getElementById("toasts").append(element);
  element.onclick = () => element.remove();
  setTimeout(() => element.remove(), look === "accepted" ? 4000 : 15_000);
}

/** A handler that runs `act(form, button)` once at a time, and shows its error in the form. */
export const submitting = (act) => async (event) => {
  event.preventDefault();
  const form = event.currentTarget;
  if (form.isBusy) return;
  const output = form.querySelector("output");
  form.isBusy = true;
  form.classList.add("busy");
  update(output, null);
  try {
    await act(form, event.submitter);
  } catch (error) {
    const said = error.status === 401 ? LOGGED_OUT : error.message;
    if (form.closest("dialog") && form.isConnected) update(output, message(said));
    else toast(said, "failed");
  }
  form.isBusy = false;
  form.classList.remove("busy");
};

/** With no `act`, it only tells. It stays open if `act` resolves to false. */
export function dialog(title, body, { verb, tone = "primary", act } = {}) {
  const close = () => element.close();
  const form = h(
    "form",
    {
      onsubmit: submitting(async (form) => !act || (await act(form.elements)) === false || close()),
    },
    h("h2", { id: "dialog-title" }, title),
    body,
    h("output", { role: "alert" }),
    h(
      "footer",
      h("button", { type: "button", onclick: close }, act ? "Back" : "Close"),
      act && h("button", { class: tone }, verb),
    ),
  );
  const element = h(
    "dialog",
    { "aria-labelledby": "dialog-title", onclose: () => element.isAside || element.remove() },
    form,
  );
  document.body.append(element);
  element.showModal();
  return element;
}

/** Hide the open dialogs. The function that is returned shows them again, as they were. */
export function setDialogsAside() {
  const open = [...document.querySelectorAll("dialog[open]")];
  for (const element of open) {
    element.isAside = true;
    element.close();
  }
  return () => {
    for (const element of open) {
      element.isAside = false;
      element.showModal();
    }
  };
}

export const field = (label, control, hint) =>
  h("label.field", h("span", label), control, hint && h("small", hint));
