import { $ } from "./common.js";

$("#try").onsubmit = async (event) => {
  event.preventDefault();
  const headers = $("#token").value ? { Authorization: `Bearer ${$("#token").value}` } : {};
  const address = `inspect?${new URLSearchParams({ part_id: $("#part").value })}`;
  try {
    const response = await fetch(address, { method: "POST", headers, body: $("#file").files[0] });
    $("#answer").textContent = `${response.status}\n${JSON.stringify(await response.json(), null, 2)}`;
  } catch (error) {
    $("#answer").textContent = error.message;
  }
};
