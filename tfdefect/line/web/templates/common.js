// Names come from users and cameras, so they only ever reach the page as text.

export const $ = (selector, within = document) => within.querySelector(selector);

export function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

export async function call(path, options = {}) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(path, { headers, signal: AbortSignal.timeout(5000), ...options });
  if (!response.ok) {
    const reason = await response.json().then((body) => body.reasons[0], () => response.statusText);
    throw Object.assign(new Error(reason), { status: response.status });
  }
  return response;
}

export const ask = async (path, options) => (await call(path, options)).json();

/** A record's picture, or null if it has none. An <img> could not send the token itself. */
export async function picture(record, query = "") {
  if (record.id === null) return null;
  const path = `records/${record.id}/picture?${query}`;
  return call(path, { signal: AbortSignal.timeout(30000) }).then((response) => response.blob(), () => null);
}

export function setPicture(image, blob) {
  URL.revokeObjectURL(image.src);
  image.removeAttribute("src");
  image.hidden = !blob;
  if (blob) image.src = URL.createObjectURL(blob);
}

export const title = (record) => record.part_id ?? `Record ${record.id ?? "missing"}`;

export function when(record) {
  const time = new Date(record.time);
  return time.toDateString() === new Date().toDateString() ? time.toLocaleTimeString() : time.toLocaleString();
}

/** The picture is fetched first and all is shown at once, so that a verdict never stands over another part's image. */
export function showPart(place, record, blob, nothing = "") {
  $(".verdict", place).className = `verdict ${record?.verdict ?? ""}`;
  $(".verdict strong", place).textContent = record?.verdict ?? nothing;
  $(".verdict b", place).textContent = record ? title(record) : "";
  $(".verdict span", place).textContent = record ? when(record) : "";
  const tolerated = new Set(record?.defects.filter((each) => each.effect === "tolerated").map((each) => each.label));
  const lines = [...(record?.reasons ?? []), ...(tolerated.size ? [`Tolerated: ${[...tolerated].join(", ")}`] : [])];
  if (record && !blob && record.verdict !== "error") lines.push("Its image is not available.");
  $(".reasons", place).replaceChildren(...lines.map((line) => element("li", line)));
  setPicture($("img", place), blob);
  place.dataset.record = record?.id ?? "";
}
