import { token } from "../lib/api.js";
import { field } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { prose } from "../lib/marks.js";

export function loginView(screen, wasRefused, goOn) {
  screen.title("Log in");
  function logIn(event) {
    event.preventDefault();
    token.set(event.target.elements.token.value.trim());
    goOn();
  }
  return h(
    "form.card.login",
    { onsubmit: logIn },
    h("h1", "Log in"),
    h(
      "p",
      prose(
        "Open the link that `signoff serve` printed, or give its token. If you set `SIGNOFF_TOKEN`, that is the token.",
      ),
    ),
    field(
      "Token",
      h("input", {
        name: "token",
        type: "password",
        required: true,
        pattern: "\\s*[!-~]+\\s*",
        autocomplete: "off",
      }),
    ),
    wasRefused &&
      h(
        "output",
        { role: "alert" },
        "The server refused that token. Unless you set one, it makes a new one at each start.",
      ),
    h("button.primary", "Log in"),
  );
}
