// Asks the server, and shows what it answers.
import { $, make } from "./elements.js";

const MOST_BARS = 10, PATIENCE_MS = 60_000;
let model = null;

export async function call(path, options = {}) {
  const token = $("token").value.trim();
  // A header cannot hold such characters as curly quotes, and no token has them.
  if (/[^!-~]/.test(token)) throw Object.assign(new Error("The token is wrong."), { status: 401 });
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(path, { ...options, headers, signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => {
    throw new Error("The server does not answer. Check that nnlab serve is still running, and try again.");
  });
  const body = await response.json().catch(() => ({ detail: `The server failed, with status ${response.status}.` }));
  if (!response.ok) throw Object.assign(new Error(body.detail), { status: response.status });
  return body;
}

export function askForToken() {
  $("lock").hidden = false;
  $("hint").textContent = $("token").value ? "That is not this server's token. Enter it again, without quotes." : "This server needs its token.";
  $("token").select();
}

export function setModel(described) {
  model = described;
  const subject = model.task === "reconstruction" ? "Reconstruction error" : `Predicted ${model.target || "answer"}`;
  $("question").textContent = model.task === "forecast" ? `Forecast of ${model.target}` : subject;
}

function describe(answer) {
  if (Array.isArray(answer)) return answer.join("; ") || "(none)";
  if (typeof answer === "object") return Object.entries(answer).map(([name, value]) => `${name} ${describe(value)}`).join(", ");
  return typeof answer === "number" ? answer.toLocaleString("en", { maximumSignificantDigits: 5 }) : answer;
}

const percent = (share) => `${(100 * share).toFixed(1)}%`;
const asSentence = (message) => message.replace(/^the request/, "Your input").replaceAll("the request", "your input");

// Digits far finer than an amount's interval would only suggest a precision that it lacks.
function amount(value, { low, high }) {
  if (typeof low !== "number" || low === high) return describe(value);
  const decimals = Math.min(Math.max(1 - Math.floor(Math.log10(high - low)), 0), 20);
  return value.toLocaleString("en", { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
}

const answerOf = (line) => amount(line.prediction, line);
const interval = (line) => `${amount(line.low, line)} to ${amount(line.high, line)}`;

function barsOf({ probabilities = {} }) {
  const chances = model.names.filter((name) => name in probabilities).map((name) => [name, probabilities[name]]);
  // A few classes keep their places, so that the bars do not jump while you draw.
  const shown = chances.length > MOST_BARS ? chances.sort((a, b) => b[1] - a[1]).slice(0, MOST_BARS) : chances;
  return shown.map(([name, chance]) => {
    const bar = make("i");
    bar.style.setProperty("--share", percent(chance));
    return make("div", {}, make("span", {}, name), bar, make("span", {}, percent(chance)));
  });
}

function rangeOf(prediction) {
  if (prediction.low !== undefined) return `Nine times in ten, the true value lies from ${interval(prediction)}.`;
  const rule = model.threshold;
  return rule ? `The answer is ${rule.class} whenever its probability reaches the threshold of ${percent(rule.probability)}.` : "";
}

function linesOf(predictions) {
  const [first] = predictions, isForecast = model.task === "forecast";
  const last = first.low !== undefined ? ["90% interval", interval] : first.confidence ? ["Confidence", (line) => percent(line.confidence)] : null;
  const columns = [[isForecast ? "Time" : "Input", (line) => line.id], [isForecast ? "Forecast" : "Answer", answerOf], last].filter(Boolean);
  const row = (tag, cells) => make("tr", {}, ...cells.map((cell) => make(tag, {}, cell)));
  return [row("th", columns.map(([header]) => header)), ...predictions.map((line) => row("td", columns.map(([, cell]) => cell(line))))];
}

function show({ predictions = [], notes = [], reasons = [], charts = "", error = "" }) {
  const only = predictions.length === 1 && model.task !== "forecast" ? predictions[0] : null;
  const own = [...new Set(predictions.flatMap((line) => line.notes))];
  $("answer").textContent = only ? answerOf(only) : "";
  $("range").textContent = only ? rangeOf(only) : "";
  $("bars").replaceChildren(...(only ? barsOf(only) : []));
  // The server draws these with the report's template, which escapes every name.
  $("charts").innerHTML = charts;
  $("lines").replaceChildren(...(predictions.length && !only ? linesOf(predictions) : []));
  // For one row, the notices only repeat its own notes.
  $("notes").textContent = (only && own.length ? own : [...own, ...notes]).map(asSentence).join("\n");
  $("reasons").replaceChildren(...reasons.map((reason) => make("li", {}, reason)));
  $("error").textContent = asSentence(error.replace(/^the request: .*\n\s*the request row \d+: /, ""));
  $("result").hidden = !predictions.length && !error;
}

async function answerTo(body) {
  $("result").hidden = false;
  $("result").ariaBusy = "true";
  const answer = await call("predict?details=true", { method: "POST", body }).catch((error) => {
    if (error.status === 401) askForToken();
    return { error: error.message };
  });
  $("result").ariaBusy = "false";
  return answer;
}

// One request at a time; whatever changed meanwhile is asked next. A null body clears the answer.
let waiting = null, latest = null, isBusy = false;
export async function ask(makeBody, onAnswer = () => {}) {
  waiting = latest = { makeBody, onAnswer };
  if (isBusy) return;
  isBusy = true;
  while (waiting) {
    const next = waiting;
    waiting = null;
    const body = await next.makeBody();
    const answer = body?.error ? body : body ? await answerTo(body) : {};
    show(answer);
    next.onAnswer(answer);
  }
  isBusy = false;
}

export const askAgain = () => latest && ask(latest.makeBody, latest.onAnswer);
