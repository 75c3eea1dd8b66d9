// The page's behaviour. Text from a graph only ever becomes a text node, and a picture is shown as
// an image, so neither can act as markup. Each request carries the file: nothing is stored.

const JSON_TYPE = "application/json";
const GRAPH_TYPE = "application/octet-stream";
const MOST_ROWS = 500;
const SLOWEST_SHOWN = 10;
const MOST_RANDOM_VALUES = 1 << 24;

const $ = (id) => document.getElementById(id);

// `inputs` holds each input's description and controls; `fusion` the spec of the fusion shown.
const state = {
  token: "",
  retry: null,
  file: null,
  inputs: [],
  outputNames: [],
  fusion: null,
  outputs: null,
};

// Elements

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function fillTable(id, rows) {
  const shown = rows.slice(0, MOST_ROWS);
  if (rows.length > shown.length) shown.push([`and ${rows.length - shown.length} more`]);
  const row = (cells) => element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
  $(id).replaceChildren(...shown.map(row));
}

function fillFigures(id, figures) {
  const figure = ([name, value]) =>
    element("div", {}, element("dt", {}, name), element("dd", {}, value));
  $(id).replaceChildren(...Object.entries(figures).map(figure));
}

const listItems = (lines) => lines.slice(0, MOST_ROWS).map((line) => element("li", {}, line));
const amount = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
const shapeText = (shape) => (shape ? `[${shape.join(", ")}]` : "unknown");
const percent = (share) => `${(100 * share).toFixed(1)}%`;

function bytesText(bytes) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(bytes, 1)) / 3));
  return `${Number((bytes / 1000 ** power).toPrecision(3))}\u00a0${["B", "kB", "MB", "GB", "TB"][power]}`;
}

function save(blob, name) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

// Requests

async function refusal(request) {
  let message = `The server replied with status ${request.status}.`;
  if (request.getResponseHeader("Content-Type")?.startsWith(JSON_TYPE)) {
    message = JSON.parse(await request.response.text()).error;
  }
  return Object.assign(new Error(message), { status: request.status });
}

// XMLHttpRequest, since fetch cannot report an upload's progress. Gives the reply as a Blob.
function send(path, accept, body) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open(body ? "POST" : "GET", path);
    request.responseType = "blob";
    request.setRequestHeader("Accept", accept);
    if (state.token) request.setRequestHeader("Authorization", `Bearer ${state.token}`);
    request.upload.onprogress = ({ loaded, total }) => ($("progress").value = loaded / (total || 1));
    request.upload.onload = () => $("progress").removeAttribute("value");
    request.onerror = () => reject(new Error("The server did not answer, or the file is unreadable."));
    request.onload = () =>
      request.status < 300 ? resolve(request.response) : refusal(request).then(reject, reject);
    request.send(body);
  });
}

function post(verb, spec, accept, graph = state.file, parts = []) {
  const form = new FormData();
  form.append("graph", graph);
  form.append("spec", JSON.stringify(spec));
  for (const [name, file] of parts) form.append(name, file);
  return send(`v1/${verb}`, accept, form);
}

const parsed = async (reply) => JSON.parse(await (await reply).text());

async function perform(label, action) {
  const setBusy = (busy) => {
    $("status").textContent = busy ? label : "";
    $("progress").hidden = !busy;
    for (const button of document.querySelectorAll("button")) button.disabled = busy;
  };
  setBusy(true);
  $("error").hidden = true;
  try {
    await action();
  } catch (error) {
    const asksFirstTime = error.status === 401 && !state.token;
    $("error").textContent = error.message;
    $("error").hidden = asksFirstTime;
    if (error.status === 401) {
      state.retry = () => enqueue(label, action);
      $("token-form").hidden = false;
      $("token").focus();
    }
  } finally {
    setBusy(false);
  }
}

// One action at a time, so that a slow reply cannot overwrite a later one.
let lastAction = Promise.resolve();
function enqueue(label, action) {
  lastAction = lastAction.then(() => perform(label, action));
}

// The model

function typedShape({ name, shapeBox }) {
  const text = shapeBox.value.trim();
  if (!text) return undefined;
  const sizes = text.split(/[\s,x×[\]()]+/).filter(Boolean);
  const shape = sizes.map((size) => (/^(\?|none)$/i.test(size) ? -1 : Number(size)));
  if (!shape.every((size) => Number.isInteger(size) && size >= -1)) {
    throw new Error(`The shape of "${name}" must be sizes such as 1, 224, 224, 3.`);
  }
  return shape;
}

function inputSpec() {
  if (state.inputs.every(({ shapeBox }) => shapeBox.value === shapeBox.defaultValue)) return {};
  return { inputs: state.inputs.map((input) => ({ name: input.name, shape: typedShape(input) })) };
}

function showPicture(blob, note) {
  URL.revokeObjectURL($("picture").src);
  if (blob) $("picture").src = URL.createObjectURL(blob);
  $("picture").hidden = !blob;
  $("no-picture").hidden = Boolean(blob);
  $("no-picture").textContent = note;
}

// The rest of the page is of use without a picture.
async function draw(verb, spec) {
  try {
    showPicture(await post(verb, spec, "image/svg+xml"), "");
  } catch (error) {
    showPicture(null, `No picture: ${error.message}`);
  }
}

function forgetResults() {
  state.fusion = null;
  for (const id of ["fusion", "result", "download-outputs"]) $(id).hidden = true;
}

function showSummary(summary) {
  fillFigures("figures", {
    Nodes: amount(summary.nodes),
    Parameters: amount(summary.parameters),
    Weights: bytesText(summary.parameter_bytes),
    "Multiply-adds": amount(summary.macs),
    "Runs here": summary.can_run ? "Yes" : "No",
  });
  const obstacles = summary.can_run ? [] : [`It cannot run on this server: ${summary.obstacle}`];
  $("model-warnings").replaceChildren(...listItems([...obstacles, ...summary.warnings]));
  state.outputNames = summary.outputs.map(({ name }) => name);
  fillTable("outputs", summary.outputs.map((t) => [t.name, t.datatype ?? "", shapeText(t.shape)]));
}

function showChoices(summary) {
  state.inputs = summary.inputs.map((input) => ({
    ...input,
    shapeBox: element("input", {
      type: "text",
      defaultValue: input.shape ? shapeText(input.shape) : "",
      placeholder: "unknown",
      ariaLabel: `Shape of ${input.name}`,
      onchange: () => enqueue("Inferring shapes", reshape),
    }),
    fileBox: element("input", { type: "file", ariaLabel: `Data for ${input.name}` }),
  }));
  fillTable("inputs", state.inputs.map((input) => [input.name, input.datatype ?? "", input.shapeBox]));
  fillTable("feeds", state.inputs.map((input) => [input.name, input.fileBox]));
  $("executor").replaceChildren(
    ...summary.executors.map(({ name, enabled }) =>
      element("option", { value: name, disabled: !enabled }, name),
    ),
  );
  const choice = ([op, count]) =>
    element("label", {}, element("input", { type: "checkbox", value: op }), ` ${op} (${count})`);
  const ops = Object.entries(summary.ops).filter(([op]) => !["Const", "Placeholder"].includes(op));
  $("op-types").replaceChildren(...ops.slice(0, MOST_ROWS).map(choice));
}

async function open(file) {
  const sections = ["summary", "fusing", "running"];
  for (const id of sections) $(id).hidden = true;
  forgetResults();
  showPicture(null, "");
  state.file = file;
  $("file-name").textContent = `${file.name} (${bytesText(file.size)})`;
  const summary = await parsed(post("inspect", {}, JSON_TYPE));
  showSummary(summary);
  showChoices(summary);
  for (const id of sections) $(id).hidden = false;
  await draw("inspect", {});
}

async function reshape() {
  forgetResults();
  showSummary(await parsed(post("inspect", inputSpec(), JSON_TYPE)));
  await draw("inspect", inputSpec());
}

// Fusing

const fusedName = () => `${state.file.name.replace(/\.[^.]*$/, "")}.fused.pb`;

function curlLine(spec) {
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const file = `graph=@"${state.file.name.replace(/["\\]/g, "\\$&")}"`;
  return [
    "curl --fail-with-body",
    ...(state.token ? ['-H "Authorization: Bearer $TOKEN"'] : []),
    `-F ${quoted(file)} --form-string ${quoted(`spec=${JSON.stringify(spec)}`)}`,
    `${quoted(new URL("v1/fuse", location.href).href)} -o ${quoted(fusedName())}`,
  ].join(" ");
}

function showLeftOut(leftOut) {
  const byReason = new Map();
  for (const { node, reason } of leftOut) {
    if (!byReason.has(reason)) byReason.set(reason, []);
    byReason.get(reason).push(node);
  }
  const groups = [...byReason].sort((a, b) => b[1].length - a[1].length).slice(0, MOST_ROWS);
  const group = ([reason, nodes]) =>
    element(
      "details",
      { open: leftOut.length <= 8 },
      element("summary", {}, `${nodes.length} ${nodes.length > 1 ? "nodes" : "node"}: ${reason}`),
      element("ul", {}, ...listItems(nodes)),
    );
  $("left-out").replaceChildren(...groups.map(group));
}

async function fuse() {
  const spec = { executor: $("executor").value, ...inputSpec() };
  if ($("selector").value === "op_types") {
    spec.op_types = [...$("op-types").querySelectorAll(":checked")].map((box) => box.value);
  }
  forgetResults();
  const report = await parsed(post("fuse", spec, JSON_TYPE));
  fillFigures("fusion-figures", {
    "Arithmetic offloaded": percent(report.offloaded_share),
    Clusters: report.clusters.length,
    "Across borders": bytesText(report.clusters.reduce((sum, c) => sum + c.border_bytes, 0)),
  });
  $("fusion-warnings").replaceChildren(...listItems(report.warnings));
  const row = (c) => [c.name, c.nodes.length, amount(c.macs), bytesText(c.border_bytes)];
  fillTable("clusters", report.clusters.map(row));
  showLeftOut(report.left_out);
  $("curl").textContent = curlLine(spec);
  $("fusion").hidden = false;
  state.fusion = spec;
  await draw("fuse", spec);
}

// Running

// Integers are 0 or 1, which suits indices and masks. An open size is taken as one.
function randomInput(input) {
  const { name, datatype } = input;
  const shape = typedShape(input)?.map((size) => (size < 0 ? 1 : size));
  const count = shape?.reduce((product, size) => product * size, 1);
  if (!shape || !datatype || datatype === "BYTES" || count > MOST_RANDOM_VALUES) {
    const remedy = shape ? "choose a file for it" : "set its shape, or choose a file for it";
    throw new Error(`There is no random data for "${name}": ${remedy}.`);
  }
  const draw = () => {
    if (datatype === "BOOL") return Math.random() < 0.5;
    return /^(FP|BF)/.test(datatype) ? Math.round(Math.random() * 1000) / 1000 : Math.round(Math.random());
  };
  return { name, datatype, shape, data: Array.from({ length: count }, draw) };
}

function showRun(reply) {
  const total = reply.profile.reduce((sum, step) => sum + step.milliseconds, 0);
  fillFigures("run-figures", {
    "In kernels, first run": `${total.toFixed(2)} ms`,
    "Ran on": reply.executors_used.join(", "),
  });
  const value = (x) => (typeof x === "number" ? Number(x.toPrecision(4)) : JSON.stringify(x).slice(0, 40));
  const first = (data) => data.slice(0, 4).map(value).join(", ") + (data.length > 4 ? "…" : "");
  fillTable("values", reply.outputs.map((t) => [t.name, shapeText(t.shape), first(t.data)]));
  const slowest = reply.profile.sort((a, b) => b.milliseconds - a.milliseconds).slice(0, SLOWEST_SHOWN);
  const row = (s) => [s.node, s.kernel, s.milliseconds.toFixed(3), percent(s.milliseconds / (total || 1))];
  fillTable("profile", slowest.map(row));
  $("result").hidden = $("download-outputs").hidden = false;
}

// It runs the fused graph if one is shown, on the CPU where its executor cannot run here.
async function run() {
  const hasFile = (input) => input.fileBox.files.length > 0;
  const parts = state.inputs.filter(hasFile).map((input) => [input.name, input.fileBox.files[0]]);
  const inputs = state.inputs.filter((input) => !hasFile(input)).map(randomInput);
  const graph = state.fusion ? await post("fuse", state.fusion, GRAPH_TYPE) : state.file;
  const spec = { inputs, outputs: state.outputNames, profile: true, fallback: "cpu" };
  state.outputs = await post("execute", spec, JSON_TYPE, graph, parts);
  showRun(await parsed(state.outputs));
}

// Events

function choose(file) {
  if (file) enqueue("Reading the model", () => open(file));
}

$("file").onchange = () => {
  choose($("file").files[0]);
  $("file").value = ""; // So that choosing the same file again, after changing it, works.
};
document.ondragover = (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
};
document.ondragleave = () => document.body.classList.remove("dragging");
document.ondrop = (event) => {
  document.body.classList.remove("dragging");
  if (event.target.type === "file" && event.target !== $("file")) return;
  event.preventDefault();
  choose(event.dataTransfer.files[0]);
};
$("token-form").onsubmit = (event) => {
  event.preventDefault();
  state.token = $("token").value.trim();
  $("token-form").hidden = true;
  state.retry();
};
$("selector").onchange = () => ($("op-types").hidden = $("selector").value !== "op_types");
$("picture").onclick = () => $("picture").classList.toggle("full-size");
$("fuse").onclick = () => enqueue("Fusing", fuse);
$("run").onclick = () => enqueue("Running", run);
$("download").onclick = () =>
  enqueue("Fusing", async () => save(await post("fuse", state.fusion, GRAPH_TYPE), fusedName()));
$("download-outputs").onclick = () => save(state.outputs, "outputs.json");
$("copy").onclick = () => {
  // The clipboard is out of reach over plain HTTP, but for this machine; the line is then selected.
  getSelection().selectAllChildren($("curl"));
  navigator.clipboard?.writeText($("curl").textContent);
};

// A server with a token says so now, rather than after a long upload.
enqueue("Connecting", () => send("v1/executors", JSON_TYPE));
