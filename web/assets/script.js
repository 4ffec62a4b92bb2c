// Keeps the page up to date, and sends its buttons to the API.
"use strict";

const $ = (selector) => document.querySelector(selector);
const main = $("main"), dialog = $("dialog"), toast = $("#toast");
// An address that was typed with a password in it cannot be fetched.
const address = (path) => Object.assign(new URL(path, location.href), { username: "", password: "" });

// patch changes only what differs, so that the focus, the selection and what was typed all stay.
function patch(old, now) {
  if (old.isEqualNode(now)) return;
  const differs = old.nodeName !== now.nodeName || old.dataset?.post !== now.dataset?.post;
  if (differs || old.nodeType !== Node.ELEMENT_NODE) return old.replaceWith(now);
  for (const { name } of [...old.attributes]) if (!now.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of now.attributes) old.setAttribute(name, value);
  const olds = [...old.childNodes], nows = [...now.childNodes];
  nows.forEach((node, i) => (olds[i] ? patch(olds[i], node) : old.append(node)));
  olds.slice(nows.length).forEach((node) => node.remove());
}

let timer, turn = 0;

async function refresh() {
  clearTimeout(timer);
  const mine = ++turn, began = performance.now();
  if (!document.hidden) {
    const text = await fetch(address(location.href)).then((response) => response.text(), () => "");
    const now = new DOMParser().parseFromString(text, "text/html").querySelector("main");
    if (mine !== turn) return;
    $("#offline").hidden = Boolean(now);
    if (now) patch(main, now);
  }
  carryOn(Math.min(Math.max(2000, 50 * (performance.now() - began)), 15000));
}

// A search that has found nothing yet goes on by itself. A page that is slow to make is fetched seldom.
function carryOn(wait) {
  const further = $("[data-go-on]")?.dataset.goOn;
  if (further) history.replaceState(null, "", address(further));
  timer = setTimeout(refresh, further ? 0 : wait);
}

function ask(button) {
  $("#question").textContent = button.dataset.question;
  $("#confirm").textContent = button.textContent;
  const path = button.dataset.post;
  $("#confirm").onclick = () => post(button, path);
  dialog.showModal();
}

let toastTimer;

async function post(button, path) {
  button.ariaBusy = "true";
  const error = await fetch(address(path), { method: "POST" })
    .then(async (response) => (response.ok ? "" : (await response.json()).error))
    .catch(String);
  button.ariaBusy = null;
  toast.textContent = error || toast.dataset.done;
  toast.className = error ? "bad" : "";
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (toast.textContent = ""), error ? 10000 : 2500);
  refresh();
}

function remember(name, value) {
  document.cookie = `errand_${name}=${value}; max-age=31536000; samesite=lax`;
}

document.addEventListener("click", ({ target }) => {
  const root = document.documentElement;
  if (target.ariaBusy) {
    return;
  } else if (target.dataset.question) {
    ask(target);
  } else if (target.dataset.post) {
    post(target, target.dataset.post);
  } else if (target.dataset.language) {
    remember("language", target.dataset.language);
    location.reload();
  } else if (target.id === "theme") {
    const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    remember("theme", (root.dataset.theme = dark ? "light" : "dark"));
  }
});
document.addEventListener("visibilitychange", refresh);
carryOn(2000);
