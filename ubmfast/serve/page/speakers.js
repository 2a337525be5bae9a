// The dialogs that name, rename, merge and forget.

import { get, request } from "./api.js";
import { $, setText, showList } from "./dom.js";
import { duration, isLabel } from "./words.js";

const UNLIKE = 409; // the status for a voice that does not sound like the name that it is given

let known = [];

async function refresh() {
  const { speakers, voices } = await get("speakers");
  known = speakers.map((speaker) => speaker.name);
  $("#names").replaceChildren(...known.map((name) => new Option("", name)));
  const entry = (describe, open) => (row, item) => {
    const [name, note] = describe(item);
    setText($(".name", row), name);
    setText($(".note", row), note);
    $("button", row).onclick = () => open(item);
  };
  voices.sort((a, b) => b.seconds - a.seconds);
  showList($("#unnamed"), "entry", voices.filter((voice) => voice.clip), (voice) => `${voice.feed} ${voice.label}`, entry(
    (voice) => [voice.label, `${voice.feed} · ${duration(voice.seconds)}`], (voice) => askName(voice.feed, voice.label),
  ));
  showList($("#named"), "entry", speakers, (speaker) => speaker.name, entry(
    (speaker) => [speaker.name, `${duration(speaker.seconds)} enrolled`], (speaker) => edit(speaker.name),
  ));
}

const refreshQuietly = () => refresh().catch(() => {}); // the page itself says when the server is away

/** Returns the status of a refusal. */
async function change(dialog, action, body) {
  try {
    await request(`speakers/${action}`, body);
    dialog.close();
    refreshQuietly();
  } catch (error) {
    setText($(".error", dialog), error.message);
    return error.status;
  }
}

function open(dialog, submit) {
  setText($(".error", dialog), "");
  $("form", dialog).onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  dialog.showModal();
  refreshQuietly();
}

async function askName(feed, label) {
  const [dialog, audio, voice] = [$("#naming"), $("#clip"), `${label} on ${feed}`];
  setText($("#naming-voice"), voice);
  $("#name").value = "";
  URL.revokeObjectURL(audio.src);
  audio.removeAttribute("src");
  audio.load();
  audio.hidden = !($("#no-clip").hidden = true);
  dialog.onclose = () => audio.pause();
  let force;
  const insist = (again) => setText($("#save"), (force = again) ? "Save anyway" : "Save");
  insist(false);
  $("#name").oninput = () => insist(false);
  open(dialog, async () => insist((await change(dialog, "name", { feed, label, name: $("#name").value, force })) === UNLIKE));
  const clip = await request(`feeds/${feed}/clips/${label}`).then((response) => response.blob(), () => null);
  if (!dialog.open || $("#naming-voice").textContent !== voice) return;
  audio.hidden = !clip;
  $("#no-clip").hidden = Boolean(clip);
  if (!clip) return;
  audio.src = URL.createObjectURL(clip);
  audio.play().catch(() => {}); // a browser may want the play button pressed
}

function edit(name) {
  const [dialog, input] = [$("#editing"), $("#new-name")];
  const typed = () => input.value.normalize().trim().replace(/\s+/g, " ");
  const merging = () => typed() !== name && known.includes(typed());
  setText($("#editing-title"), name);
  input.value = name;
  input.oninput = () => setText($("#rename"), merging() ? "Merge" : "Rename");
  input.oninput();
  setText($("#forget"), "Forget");
  $("#forget").onclick = () => {
    setText($("#forget"), "Forget for good?");
    $("#forget").onclick = () => change(dialog, "forget", { name });
  };
  open(dialog, () => {
    if (typed() === name) dialog.close();
    else if (merging()) change(dialog, "merge", { name, into: typed() });
    else change(dialog, "rename", { name, new_name: typed() });
  });
}

/** Make a button that shows a speaker lead to what can be done with them. */
export function offer(button, feed, speaker) {
  button.disabled = !speaker || speaker === "unknown" || !feed.names;
  button.classList.toggle("unnamed", !button.disabled && isLabel(speaker));
  button.title = button.disabled ? "" : isLabel(speaker) ? "Hear this voice, and name it" : speaker;
  button.onclick = () => (isLabel(speaker) ? askName(feed.name, speaker) : edit(speaker));
}

export function openSpeakers() {
  $("#speakers").showModal();
  refreshQuietly();
}
