// The forms for a table's row, a text, an array of numbers, and a series' history.
import { ask } from "./answers.js";
import { $, make } from "./elements.js";

const asRow = (row) => new Blob([JSON.stringify({ rows: [row] })], { type: "application/json" });

// A number is typed as text, since browsers' number fields drop or change what they do not understand.
function fieldFor({ type, value, choices }) {
  if (type === "text") return make("textarea", { rows: 5, placeholder: "Type or paste a text" });
  if (!choices) return make("input", { type: type === "number" ? "text" : type, value, autocomplete: "off" });
  const options = choices.map((choice) => new Option(choice, choice, false, choice === value));
  return make("select", {}, ...options, new Option("(missing)", ""));
}

function showFields(fields, onChange) {
  const labels = fields.map(({ name, input, remark = "" }) => make("label", {}, make("span", {}, name), input, remark));
  $("fields").replaceChildren(...labels);
  $("fields").hidden = false;
  $("fields").onsubmit = (event) => event.preventDefault();
  $("fields").oninput = onChange;
  onChange();
}

function mark({ name, type, input, remark }, { error = "", predictions = [], read = {} }) {
  const isNamed = (message) => message.includes(`"${name}"`);
  const isOdd = type === "number" && input.value.trim() && name in read && !/^-?\d+(\.\d+)?$/.test(input.value.trim());
  const isMisread = type === "number" && Math.abs(read[name]?.replaceAll(",", "") / input.value - 1) > 0.01;
  input.ariaInvalid = String(isNamed(error));
  remark.textContent = isNamed(error) ? "This cannot be read."
    : isOdd || isMisread ? `Read as ${read[name]}.`
    : predictions[0]?.notes.some(isNamed) ? "This is unlike the training data." : "";
}

export function setUpTable(form) {
  const fields = form.fields.map((field) => ({ ...field, input: fieldFor(field), remark: make("small") }));
  const isOneText = fields.length === 1 && fields[0].type === "text";
  function body() {
    const unfinished = fields.find(({ input }) => input.validity.badInput);
    if (unfinished) return { error: `"${unfinished.name}" is only partly filled in.` };
    return isOneText && !fields[0].input.value.trim() ? null : asRow(fields.map(({ input }) => input.value || null));
  }
  showFields(fields, () => ask(body, (answer) => fields.forEach((field) => mark(field, answer))));
  return isOneText ? "Type a text, and see the answer change." : "Each field starts at a typical value. Change one, and see the answer change.";
}

export function setUpNumbers({ shape }) {
  const input = make("textarea", { rows: 4, value: Array(shape.reduce((a, b) => a * b)).fill(0).join(", ") });
  function body() {
    const words = input.value.split(/[\s,;[\]]+/).filter(Boolean), wrong = words.find((word) => !Number.isFinite(Number(word)));
    return wrong ? { error: `"${wrong}" is not a number.` } : asRow(words.map(Number));
  }
  showFields([{ name: `${shape.join("×")} numbers`, input }], () => ask(body));
  return "Change a number, and see the answer change.";
}

export function setUpForecast({ columns, window, step }) {
  const file = make("input", { type: "file", accept: ".csv,.tsv,.txt" });
  const pasted = make("textarea", { rows: 8, placeholder: columns.join(",") });
  file.addEventListener("change", async () => {
    pasted.value = file.files[0] ? await file.files[0].text() : "";
    $("fields").oninput();
  });
  const body = () => pasted.value.trim() && new Blob([pasted.value], { type: "text/csv" });
  showFields([{ name: "A CSV file", input: file }, { name: "Or rows from a spreadsheet", input: pasted }], () => ask(body));
  return `Give the history, with its header: at least the last ${window} rows, which are ${step} apart.`;
}
