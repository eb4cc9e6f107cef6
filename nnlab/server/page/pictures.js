// The drawing pad, and pictures that are chosen, dropped or pasted.
import { ask } from "./answers.js";
import { $, make } from "./elements.js";

function asUpload(files) {
  const form = new FormData();
  for (const file of files) form.append("file", file, file.name ?? "The drawing");
  return form;
}

// Returns a function that wipes the pad.
function setUpPad() {
  const pad = $("pad"), pen = pad.getContext("2d");
  let strokes = [], isOnlyDots = true;
  const place = (event) => [event.offsetX * pad.width / pad.clientWidth, event.offsetY * pad.height / pad.clientHeight];
  function paint() {
    // The line is as thick, for the drawing's size, as a pen's is in a scanned digit.
    const points = strokes.flat();
    const span = (axis) => Math.max(...points.map((p) => p[axis])) - Math.min(...points.map((p) => p[axis]));
    const size = Math.max(span(0), span(1));
    isOnlyDots = size < 10;
    Object.assign(pen, { fillStyle: "white", lineCap: "round", lineJoin: "round", lineWidth: Math.max(6, size / 8) });
    pen.fillRect(0, 0, pad.width, pad.height);
    pen.beginPath();
    for (const [[x, y], ...rest] of strokes) {
      pen.moveTo(x, y);
      // A line of no length would not be drawn, so a click would leave no dot.
      for (const point of [[x + 0.1, y], ...rest]) pen.lineTo(...point);
    }
    pen.stroke();
  }
  function extend(event) {
    strokes.at(-1).push(place(event));
    paint();
    ask(async () => isOnlyDots ? null : asUpload([await new Promise((done) => pad.toBlob(done))]));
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

function previewOf(file) {
  const picture = make("img", { src: URL.createObjectURL(file), alt: "" });
  picture.onload = () => URL.revokeObjectURL(picture.src);
  // The server reads formats that a browser cannot show, such as TIFF.
  picture.onerror = () => picture.remove();
  return make("figure", {}, picture, make("figcaption", { className: "muted" }, file.name));
}

export function setUpImages({ has_pad: hasPad }) {
  const empty = $(hasPad ? "pad" : "drop"), wipe = setUpPad();
  function take([...files]) {
    $("previews").replaceChildren(...files.map(previewOf));
    empty.hidden = files.length > 0;
    wipe();
    ask(() => files.length ? asUpload(files) : null);
  }
  $("pad").hidden = $("drop").hidden = true;
  $("file").onchange = () => take($("file").files);
  $("clear").onclick = () => {
    $("file").value = "";
    take([]);
  };
  document.ondragover = (event) => event.preventDefault();
  document.ondrop = (event) => {
    event.preventDefault();
    take(event.dataTransfer.files);
  };
  document.onpaste = (event) => event.clipboardData.files.length && take(event.clipboardData.files);
  $("images").hidden = false;
  take([]);
  return hasPad ? "Draw, or drop some pictures." : "Drop some pictures, or choose them.";
}
