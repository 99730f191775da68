// Logging in, asking the bridge for its status every second, and handing that to the page's parts.
/** @import {Operation, Status} from "./types.js" */
import { showActivity } from "./activity.js";
import { call, hasToken, logIn, now, Refusal, setClock } from "./api.js";
import { showDead } from "./dead.js";
import { correctDepths } from "./depth.js";
import { field, messageOf, part, setText } from "./dom.js";
import { showFigures } from "./figures.js";
import { age, moment } from "./format.js";
import "./keys.js";
import { showQueues } from "./queues.js";
import { record } from "./samples.js";
import { showWorkers } from "./workers.js";

const PAUSE_MS = { visible: 1000, hidden: 10000 };

const loginForm = part("login", HTMLFormElement);
/** @type {Status | undefined} */
let status;
/** @type {Operation[]} */
let operations = [];
let wake = () => {};

/** @param {URL} link */
function loginOf(link) {
  return new URLSearchParams(`${link.search}&${link.hash.slice(1)}`);
}

/** Takes the token out of the address, where it could be seen or bookmarked. */
function acceptLink() {
  const login = loginOf(new URL(location.href));
  if (!login.has("token")) return false;
  logIn(login);
  history.replaceState(null, "", location.pathname);
  return true;
}

function chosenQueue() {
  const name = new URLSearchParams(location.hash.slice(1)).get("queue");
  return status?.queues.find((queue) => queue.name === name);
}

/** @param {string} words */
function showTrouble(words) {
  part("trouble").hidden = !words;
  setText(part("trouble"), words);
}

/** The first to be shown is the one with the most dead letters. */
function showQueue() {
  const queue = chosenQueue() ?? [...(status?.queues ?? [])].sort((a, b) => (b.dead ?? 0) - (a.dead ?? 0))[0];
  part("console").hidden = !queue;
  if (!status || !queue) return;
  if (!chosenQueue()) history.replaceState(null, "", `#${new URLSearchParams({ queue: queue.name })}`);
  showQueues(status.queues, queue);
  showFigures(queue);
  showActivity(queue.name, operations);
  showDead(queue, operations);
  showWorkers(queue, status.workers);
}

/** @param {Status} latest */
function showStatus(latest) {
  const { broker, reload_error, version, started_at } = (status = latest);
  setClock(latest.now);
  correctDepths(latest, operations);
  record(latest);
  setText(part("bridge"), [broker.address, version, `up ${age(started_at, now())}`].filter(Boolean).join(" · "));
  if (!broker.connected) showTrouble(`The bridge is not connected to the broker: ${broker.reason}`);
  else showTrouble(reload_error ? `The last reload was refused, so the old settings still run: ${reload_error}` : "");
  showQueue();
}

async function learnAccess() {
  const isReadOnly = (await call("GET", "session")).token !== "full";
  document.body.classList.toggle("read-only", isReadOnly);
  part("access").hidden = !isReadOnly;
  part("leave").hidden = false;
}

function askForToken() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  status = undefined;
  showTrouble("");
  part("console").hidden = part("leave").hidden = true;
  part("login-refused").hidden = !hasToken();
  loginForm.hidden = false;
  field(loginForm, "token").focus();
}

/** Ends when the token is refused. */
async function follow() {
  for (;;) {
    const woken = new Promise((resolve) => (wake = () => resolve(null)));
    try {
      if (!status) await learnAccess();
      const answers = await Promise.all([call("GET", "status"), call("GET", "operations")]);
      operations = answers[1];
      document.body.classList.remove("stale");
      showStatus(answers[0]);
    } catch (error) {
      if (error instanceof Refusal && error.status === 401) return;
      document.body.classList.add("stale");
      showTrouble(`No news${status ? ` since ${moment(status.now)}` : ""}: ${messageOf(error)}. Still trying.`);
    }
    const timer = setTimeout(wake, document.hidden ? PAUSE_MS.hidden : PAUSE_MS.visible);
    await woken;
    clearTimeout(timer);
  }
}

loginForm.addEventListener("submit", (event) => {
  const text = field(loginForm, "token").value.trim();
  event.preventDefault();
  logIn(URL.canParse(text) ? loginOf(new URL(text)) : new URLSearchParams({ token: text }));
  location.reload();
});
part("leave").addEventListener("click", () => {
  sessionStorage.clear();
  location.reload();
});
part("pause").addEventListener("click", () => {
  const queue = chosenQueue();
  call("POST", queue?.paused ? "resume" : "pause", { queue: queue?.name }).then(
    () => wake(),
    (error) => alert(`That failed: ${messageOf(error)}.`),
  );
});
part("move").addEventListener("close", () => wake());
document.addEventListener("visibilitychange", () => wake());
window.addEventListener("hashchange", () => (acceptLink() ? location.reload() : showQueue()));

acceptLink();
if (hasToken()) follow().then(askForToken);
else askForToken();
