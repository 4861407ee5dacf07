import { $, ask, element, picture, showPart, title } from "./common.js";

const place = $("#candidate");
const done = [];
let current = null, classes = [], skip = 0, plain = false, busy = false;

const say = (text) => ($("#message").textContent = text);

async function show(record) {
  const blob = record && (await picture(record, `side=4096${plain ? "&plain" : ""}`));
  showPart(place, record, blob, "Nothing to review");
  current = record;
}

async function advance() {
  const queue = await ask(`queue?skip=${skip}`);
  if (!queue.next && skip) {
    skip = 0;
    return advance();
  }
  classes = queue.classes;
  $("#classes").replaceChildren(...classes.map((label, index) => {
    const button = element("button");
    if (index < 9) button.append(element("kbd", index + 1), " ");
    button.append(label);
    button.onclick = () => act(() => decide("bad", label));
    return button;
  }));
  await show(queue.next);
}

const store = (record, review) => ask(`records/${record.id}/review`, { method: "PUT", body: JSON.stringify(review) });

async function decide(decision, label = null) {
  if (!current) return;
  const stored = await store(current, { decision, label });
  done.push(current);
  current = null;
  stopNaming();
  say(`${title(stored)}: ${stored.review.label ?? "good"}`);
  await advance();
}

async function undo() {
  if (!done.length) return say("Nothing to undo.");
  await store(done.at(-1), { decision: null });
  say(`${title(done.at(-1))}: undone`);
  await show(done.pop());
}

function move(step) {
  skip = Math.max(0, skip + step);
  return advance();
}

function stopNaming() {
  $("#name").blur();
  $("#naming").hidden = true;
}

function startNaming() {
  $("#naming").hidden = false;
  $("#name").value = "";
  $("#name").focus();
}

const KEYS = {
  g: () => decide("good"),
  n: startNaming,
  u: undo,
  o: () => ((plain = !plain), show(current)),
  z: () => $(".frame", place).classList.toggle("zoomed"),
  arrowleft: () => move(-1),
  arrowright: () => move(1),
};

/** A key that is pressed before the next part is on the screen does nothing: nobody has seen that part yet. */
async function act(action) {
  if (busy) return;
  $("#review").ariaBusy = busy = true;
  try {
    await action();
  } catch (error) {
    say(error.status ? error.message : "No connection to the inspector. Try again.");
  }
  $("#review").ariaBusy = busy = false;
}

function route() {
  const reviewing = location.hash === "#review";
  [$("#live").hidden, $("#review").hidden] = [reviewing, !reviewing];
  [$("#to-live").ariaCurrent, $("#to-review").ariaCurrent] = [!reviewing, reviewing];
  if (reviewing) act(advance);
}

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (key === "escape") stopNaming();
  if (event.target.matches("input") || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if (key === "l" || key === "r") location.hash = key === "l" ? "live" : "review";
  const label = /^[1-9]$/.test(key) && classes[key - 1];
  const action = label ? () => decide("bad", label) : KEYS[key];
  if (action && !$("#review").hidden && !$("#enlarged").open) {
    event.preventDefault();
    act(action);
  }
});
for (const button of document.querySelectorAll("[data-key]")) button.onclick = () => act(KEYS[button.dataset.key]);
$("#naming").onsubmit = (event) => {
  event.preventDefault();
  act(() => decide("bad", $("#name").value));
};
addEventListener("hashchange", route);
setInterval(() => current || $("#review").hidden || act(advance), 1000);
route();
