// Finds out what the model takes, and sets up the fitting form.
import { askAgain, askForToken, call, setModel } from "./answers.js";
import { $ } from "./elements.js";
import { setUpForecast, setUpNumbers, setUpTable } from "./forms.js";
import { setUpImages } from "./pictures.js";

const FORMS = { images: setUpImages, table: setUpTable, numbers: setUpNumbers, forecast: setUpForecast };
let shownForm = null, hint = "";

async function start() {
  try {
    const model = await call("model"), form = JSON.stringify(model.form);
    document.title = `${model.name} · nnlab`;
    $("name").textContent = model.name;
    $("lock").hidden = true;
    $("inputs").hidden = false;
    setModel(model);
    // After a new token, what was typed is kept.
    if (form === shownForm) askAgain();
    else hint = FORMS[model.form.type](model.form);
    shownForm = form;
    $("hint").textContent = hint;
  } catch (error) {
    if (error.status === 401) askForToken();
    else $("hint").textContent = error.message;
  }
}

$("lock").onsubmit = (event) => {
  event.preventDefault();
  start();
};
start();
