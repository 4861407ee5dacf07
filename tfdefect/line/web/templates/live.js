import { $, ask, element, picture, setPicture, showPart, title, when } from "./common.js";

const PAUSE = 500;
const tiles = new Map();
let shown = "";

const keyOf = (record) => `${record.id} ${record.time}`;
const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;

function showAlarms(texts) {
  if ($("#alarms").textContent !== texts.join("")) $("#alarms").replaceChildren(...texts.map((t) => element("p", t)));
}

function showFigures({ verdicts, pareto, drift }) {
  const parts = Object.values(verdicts).reduce((sum, count) => sum + count, 0);
  $("#parts").textContent = `of the last ${parts.toLocaleString()} parts`;
  $("#yield").textContent = parts ? percent((verdicts.pass ?? 0) / parts, 1) : "–";
  const counts = ["pass", "fail", "review", "error"].map((verdict) => `${verdicts[verdict] ?? 0}\u00a0${verdict}`);
  $("#tally").textContent = counts.join(" · ");
  $("#drift").textContent = drift;
  const total = pareto.reduce((sum, bar) => sum + bar.parts, 0);
  let running = 0;
  $("#pareto").replaceChildren(...pareto.map((bar) => {
    const row = element("tr");
    running += bar.parts;
    row.append(element("th", bar.label), element("td", bar.parts), element("td", percent(running / total)));
    row.style.setProperty("--share", percent(bar.parts / pareto[0].parts, 1));
    return row;
  }));
}

async function makeTile(record) {
  const tile = element("button", "", record.verdict);
  const image = Object.assign(element("img"), { alt: "" });
  setPicture(image, await picture(record, "side=480"));
  tile.append(image, element("span", title(record)), element("span", `${record.verdict} · ${when(record)}`));
  tile.onclick = async () => {
    showPart($("#enlarged"), record, await picture(record));
    $("#enlarged").showModal();
  };
  return tile;
}

async function showRejects(records) {
  const keys = records.map(keyOf);
  if (keys.length === tiles.size && keys.every((key) => tiles.has(key))) return;
  for (const record of records) if (!tiles.has(keyOf(record))) tiles.set(keyOf(record), await makeTile(record));
  for (const [key, tile] of tiles) {
    if (keys.includes(key)) continue;
    setPicture($("img", tile), null);
    tiles.delete(key);
  }
  $("#rejects").replaceChildren(...keys.map((key) => tiles.get(key)));
}

async function refresh() {
  const overview = await ask("overview");
  $("#model").textContent = `${overview.model.split(/[\\/]/).findLast(Boolean)} · ${overview.inspector}`;
  $("#to-review-count").textContent = overview.to_review || "";
  showAlarms(Object.values(overview.problems));
  if ($("#live").hidden) return;
  if (overview.latest && keyOf(overview.latest) !== shown) {
    showPart($("#latest"), overview.latest, await picture(overview.latest));
    shown = keyOf(overview.latest);
  }
  showFigures(overview);
  await showRejects(overview.rejects);
}

async function follow() {
  const fault = await refresh().then(() => null, (error) => error);
  const locked = fault?.status === 401;
  document.body.classList.toggle("offline", Boolean(fault));
  if (locked && $("#sign-in").hidden) setTimeout(() => $("#token").focus());
  $("#sign-in").hidden = !locked;
  if (locked) showAlarms(sessionStorage.getItem("token") ? ["That is not the token."] : []);
  else if (fault) showAlarms([`${fault.status ? fault.message : "No connection to the inspector."} This page is out of date.`]);
  setTimeout(follow, PAUSE);
}

$("#sign-in").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", $("#token").value.trim().replace(/[^!-~]/g, "?"));
  $("#token").value = "";
};
follow();
