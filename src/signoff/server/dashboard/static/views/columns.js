// The part of a form in which columns are named, each with its type and its question.

import { h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";

const TYPES = {
  text: "Text",
  number: "Number",
  integer: "Whole number",
  money: "Money",
  date: "Date",
  boolean: "Yes or no",
  choice: "Choice",
  list: "List",
};

function columnRow({ name, ask } = {}, onRemove) {
  const input = (part, label, placeholder, value) =>
    h("input", {
      class: `of-${part}`,
      "aria-label": label,
      placeholder,
      value,
      autocomplete: "off",
    });
  const row = h(
    ".column-row",
    input("name", "Column name", "Name, such as rent", name),
    h(
      "select",
      { "aria-label": "Column type" },
      Object.entries(TYPES).map(([value, label]) => h("option", { value }, label)),
    ),
    input("ask", "Column question", "Question (optional)", ask),
    h(
      "button.quiet",
      { type: "button", "aria-label": "Remove the column", onclick: () => onRemove(row) },
      icon("close"),
    ),
    input("options", "Column options", "Its options, with commas between: shop, office"),
  );
  return row;
}

function columnOf(row) {
  const [name, ask, options] = [...row.querySelectorAll("input")].map(({ value }) => value.trim());
  const type = row.querySelector("select").value;
  return { name, type, ask, ...(type === "choice" && { options }) };
}

/** Its `columns()` are as the API takes them. A row that was left blank is none. */
export function columnsEditor(legend, hint, first = []) {
  function remove(row) {
    row.remove();
    add.focus();
    element.dispatchEvent(new Event("input", { bubbles: true }));
  }
  function addRow() {
    rows.append(columnRow({}, remove));
    rows.lastChild.firstChild.focus();
  }
  const rows = h(
    "div",
    first.map((column) => columnRow(column, remove)),
  );
  const add = h("button.small", { type: "button", onclick: addRow }, icon("plus"), "Add a column");
  const element = h("fieldset.column-rows", h("legend", legend), h("small", hint), rows, add);
  const columns = () => [...rows.children].map(columnOf).filter(({ name, ask }) => name || ask);
  return Object.assign(element, { columns });
}
