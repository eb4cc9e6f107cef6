// Names come from users' data, so they only ever enter the page as text.
const $ = (id) => document.getElementById(id);
const make = (tag, properties = {}, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
};
const MOST_BARS = 10;

async function call(path, options = {}) {
  const token = $("token").value.trim();
  const response = await fetch(path, { ...options, headers: token ? { Authorization: `Bearer ${token}` } : {} });
  const body = await response.json();
  if (!response.ok) throw Object.assign(new Error(body.detail), { status: response.status });
  return body;
}

function describe(answer) {
  if (Array.isArray(answer)) return answer.join("; ") || "(none)";
  if (typeof answer === "object") return Object.entries(answer).map(([name, value]) => `${name} ${describe(value)}`).join(", ");
  return typeof answer === "number" ? answer.toLocaleString("en", { maximumSignificantDigits: 6 }) : answer;
}

function show({ predictions = [], notes = [], error = "" }) {
  const [first] = predictions;
  const chances = Object.entries(first?.probabilities ?? {});
  // A few classes keep their places, so that the bars do not jump while you draw.
  const shown = chances.length > MOST_BARS ? chances.sort((a, b) => b[1] - a[1]).slice(0, MOST_BARS) : chances;
  $("answer").textContent = first ? describe(first.prediction) : "";
  $("bars").replaceChildren(...shown.map(([name, chance]) => {
    const bar = make("i"), share = `${(100 * chance).toFixed(1)}%`;
    bar.style.setProperty("--share", share);
    return make("div", {}, make("span", {}, name), bar, make("span", {}, share));
  }));
  const interval = first?.low === undefined ? [] : [`90% interval: ${describe(first.low)} to ${describe(first.high)}`];
  const later = predictions.slice(1).map((line) => `${line.id}: ${describe(line.prediction)}`);
  $("notes").textContent = [...interval, ...later, ...notes].join("\n");
  $("error").textContent = error;
  $("result").hidden = !first && !error;
}

// One request at a time; whatever changed meanwhile is asked next. A null body clears the answer.
let waiting = null, isBusy = false;
async function ask(makeBody) {
  waiting = makeBody;
  if (isBusy) return;
  isBusy = true;
  while (waiting) {
    const next = waiting;
    waiting = null;
    const body = await next();
    show(body ? await call("predict", { method: "POST", body }).catch((error) => ({ error: error.message })) : {});
  }
  isBusy = false;
}

function asUpload(file, name) {
  const form = new FormData();
  form.append("file", file, name);
  return form;
}

const asRow = (row) => new Blob([JSON.stringify({ rows: [row] })], { type: "application/json" });

// Returns a function that wipes the pad.
function setUpPad() {
  const pad = $("pad"), pen = pad.getContext("2d");
  let strokes = [];
  const place = (event) => [event.offsetX * pad.width / pad.clientWidth, event.offsetY * pad.height / pad.clientHeight];

  function paint() {
    // The line is as thick, for the drawing's size, as a pen's is in a scanned digit.
    const points = strokes.flat();
    const span = (axis) => Math.max(...points.map((p) => p[axis])) - Math.min(...points.map((p) => p[axis]));
    Object.assign(pen, { fillStyle: "white", lineCap: "round", lineJoin: "round", lineWidth: Math.max(6, Math.max(span(0), span(1)) / 8) });
    pen.fillRect(0, 0, pad.width, pad.height);
    pen.beginPath();
    for (const stroke of strokes) {
      pen.moveTo(...stroke[0]);
      for (const point of stroke) pen.lineTo(...point);
    }
    pen.stroke();
  }

  function extend(event) {
    strokes.at(-1).push(place(event));
    paint();
    ask(async () => asUpload(await new Promise((done) => pad.toBlob(done)), "The drawing"));
  }

  pad.onpointerdown = (event) => {
    pad.setPointerCapture(event.pointerId);
    strokes.push([]);
    extend(event);
  };
  pad.onpointermove = (event) => pad.hasPointerCapture(event.pointerId) && extend(event);
  return () => {
    strokes = [];
    paint();
  };
}

function setUpImages({ has_pad: hasPad }) {
  const empty = $(hasPad ? "pad" : "drop"), wipe = setUpPad();

  function take(file) {
    URL.revokeObjectURL($("preview").src);
    if (file) $("preview").src = URL.createObjectURL(file);
    $("preview").hidden = !file;
    $("pad").hidden = $("drop").hidden = true;
    empty.hidden = Boolean(file);
    wipe();
    ask(() => file && asUpload(file, file.name));
  }

  $("hint").textContent = hasPad ? "Draw, or drop a picture." : "Drop a picture, or choose one.";
  $("file").onchange = () => take($("file").files[0]);
  $("clear").onclick = () => {
    $("file").value = "";
    take(null);
  };
  document.ondragover = (event) => event.preventDefault();
  document.ondrop = (event) => {
    event.preventDefault();
    take(event.dataTransfer.files[0]);
  };
  document.onpaste = (event) => event.clipboardData.files.length && take(event.clipboardData.files[0]);
  $("images").hidden = false;
  take(null);
}

// Each starts at a typical value; an empty one is a missing one.
function fieldFor({ type, value, choices }) {
  if (type === "text") return make("textarea", { rows: 5, placeholder: "Type or paste a text" });
  if (!choices) return make("input", { type, step: "any", value });
  return make("select", {}, ...choices.map((choice) => new Option(choice, choice)), new Option("(missing)", ""));
}

function setUpForm(hint, fields, makeRow) {
  $("hint").textContent = hint;
  $("fields").replaceChildren(...fields.map(([name, field]) => make("label", {}, make("span", {}, name), field)));
  $("fields").hidden = false;
  $("fields").onsubmit = (event) => event.preventDefault();
  $("fields").oninput = () => ask(() => asRow(makeRow()));
  $("fields").oninput();
}

function setUpTable(form) {
  const fields = form.fields.map((column) => [column.name, fieldFor(column)]);
  const cell = (field) => field.value === "" ? null : field.type === "number" ? field.valueAsNumber : field.value;
  setUpForm("Change a value, and see the answer change.", fields, () => fields.map(([, field]) => cell(field)));
}

function setUpNumbers({ shape }) {
  const field = make("textarea", { rows: 4, value: Array(shape.reduce((a, b) => a * b)).fill(0).join(", ") });
  const numbers = () => field.value.split(/[\s,;[\]]+/).filter(Boolean).map(Number);
  setUpForm("Change a number, and see the answer change.", [[`${shape.join("×")} numbers`, field]], numbers);
}

function setUpForecast({ columns, window, step }) {
  const file = make("input", { type: "file", accept: ".csv,.tsv,.txt" });
  $("hint").textContent = `Choose a CSV file with at least the last ${window} steps of ${step}. It needs the columns ${columns.join(", ")}.`;
  $("fields").replaceChildren(make("label", {}, make("span", {}, "History"), file));
  $("fields").hidden = false;
  file.onchange = () => ask(() => file.files[0] && new Blob([file.files[0]], { type: "text/csv" }));
}

async function start() {
  try {
    const { name, form } = await call("model");
    document.title = `${name} · nnlab`;
    $("name").textContent = name;
    $("lock").hidden = true;
    $("inputs").hidden = false;
    ({ images: setUpImages, table: setUpTable, numbers: setUpNumbers, forecast: setUpForecast })[form.type](form);
  } catch (error) {
    $("lock").hidden = error.status !== 401;
    $("hint").textContent = error.status !== 401 ? error.message : $("token").value ? "That is not the token." : "This server needs its token.";
  }
}

$("lock").onsubmit = (event) => {
  event.preventDefault();
  start();
};
start();
