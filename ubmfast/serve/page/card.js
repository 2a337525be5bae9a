// One feed on the page: what it is doing now, its lanes, and its airtime today.

import { $, setText, showList } from "./dom.js";
import { showLanes } from "./history.js";
import { offer } from "./speakers.js";
import { ALARMS, CONTENT, clock, duration, seconds } from "./words.js";

const METER_RANGE = 60; // dB
const MOST_TOTALS = 5;

export function showNow(card, feed, history) {
  const [alarm] = [...feed.alarms].sort((a, b) => (b.kind === "feed_lost") - (a.kind === "feed_lost"));
  card.dataset.state = alarm ? "alarm" : feed.level === null ? "waiting" : "live";
  setText($("h2 a", card), feed.title);
  $("h2 a", card).href = `#feed=${feed.name}`;
  setText($(".state", card), alarm ? "Alarm" : feed.level === null ? "Waiting" : "Live");
  setText($(".source", card), [feed.url, feed.program, feed.preset].filter((part) => part !== null).join(" · "));

  const speaker = alarm ? null : feed.speaker;
  const otherwise = feed.level === null ? "No audio yet" : feed.content?.startsWith("speech") ? null : CONTENT[feed.content];
  const who = $(".who button", card);
  setText(who, alarm ? ALARMS[alarm.kind] : speaker ?? otherwise ?? "No speech");
  offer(who, feed, speaker);
  $(".who", card).classList.toggle("speaking", Boolean(speaker));
  if (speaker) card.style.setProperty("--voice", history.colour(speaker));
  const since = alarm?.wall_time ?? (speaker && feed.speaker_since);
  setText($(".for", card), since ? duration(clock.now - seconds(since)) : "");

  const level = Math.min(0, Math.max(feed.level ?? -Infinity, -METER_RANGE));
  $(".meter", card).setAttribute("aria-valuenow", level);
  $(".meter i", card).style.clipPath = `inset(0 ${(-100 * level) / METER_RANGE}% 0 0)`;
  const figure = feed.level === null ? "–" : feed.level <= -100 ? "−∞" : feed.level.toFixed(0).replace("-", "−");
  setText($(".db", card), `${figure} dBFS`);
}

export function showHistory(card, feed, history) {
  showLanes($(".lanes", card), history.lanes(feed, clock.now), clock.now, (button, speaker) => offer(button, feed, speaker));
}

export function showToday(card, history, { heard = 0, content = {}, speakers = {} } = {}) {
  const share = (...kinds) => Math.round((100 * kinds.reduce((sum, kind) => sum + (content[kind] ?? 0), 0)) / heard);
  const shares = [`${Math.min(100, share("speech", "speech_over_music"))}% speech`];
  if ("music" in content) shares.push(`${share("music")}% music`);
  setText($(".shares", card), heard ? shares.join(" · ") : "");
  const totals = Object.entries(speakers).sort((a, b) => b[1] - a[1]).slice(0, MOST_TOTALS);
  showList($(".today ol", card), "total", totals, ([name]) => name, (row, [name, total]) => {
    setText($(".name", row), name);
    setText($(".time", row), duration(total));
    $("i", row).style.width = `${(100 * total) / totals[0][1]}%`;
    row.style.setProperty("--voice", history.colours.has(name) ? `var(--voice-${history.colours.get(name)})` : "var(--faint)");
  });
}
