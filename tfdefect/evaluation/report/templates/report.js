"use strict";
const element = (id) => document.getElementById(id);
const sweep = JSON.parse(element("sweep").textContent);
const slider = element("slider");
const share = (count, total) => (total ? `${count} of ${total} (${((100 * count) / total).toFixed(1)}%)` : "not measured");

function show() {
  const at = Number(slider.value);
  const { defective, clean, tolerated, defects, classes } = sweep;
  const inReview = (side) => side.of - side.fail[at] - side.pass[at];
  element("now-escapes").textContent = share(defective.pass[at], defective.of);
  element("now-overkill").textContent = share(clean.fail[at], clean.of);
  const good = clean.of + tolerated.of;
  element("now-stopped").textContent = share(good - clean.pass[at] - tolerated.pass[at], good);
  element("now-review").textContent = share(inReview(defective) + inReview(clean) + inReview(tolerated), defective.of + good);
  if (defects) {
    element("now-missed").textContent = share(defects.missed[at], defects.of);
    element("now-false").textContent = defects.false[at];
  }
  const values = sweep.thresholds[at];
  const listed = sweep.shared ? values[0] : classes.map((name, index) => `${name} ${values[index]}`).join(", ");
  element("now-thresholds").textContent = `${at === sweep.start ? "Deployed" : "Trial"}: a defect fails from ${listed}.`;
  element("failing").setAttribute("x", (1000 * at) / sweep.last);
  element("reset").disabled = at === sweep.start;
}

slider.addEventListener("input", show);
element("reset").addEventListener("click", () => {
  slider.value = sweep.start;
  show();
});
show();
