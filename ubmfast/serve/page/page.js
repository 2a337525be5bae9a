// The page asks the server how things stand a few times a second. It holds no connection open, so it mends itself
// after any outage, and many tabs do not use up the browser's six connections.

import * as api from "./api.js";
import { showHistory, showNow, showToday } from "./card.js";
import { $, setText, showList } from "./dom.js";
import { History, SPAN } from "./history.js";
import { openSpeakers } from "./speakers.js";
import { ALARMS, clock, count, duration, seconds } from "./words.js";

const LEVELS_EVERY = 250, LANES_EVERY = 1000, AIRTIME_EVERY = 10_000; // milliseconds
const LONGEST_TURN = 60; // seconds
const MOST_IN_DETAIL = 6; // feeds; more than that begin as tiles
const MOST_LARGE_TILES = 20;
const MOST_BANNERS = 4;
const TYPES = ["turn", "content", "alarm", "naming"].map((type) => ["type", type]);

let state, histories = new Map(), airtime = new Map();
let cursor = null; // the last event in the histories; null when they must be read afresh
let lanesAt = -Infinity, airtimeAt = -Infinity;

const historyOf = (feed) => histories.get(feed) ?? histories.set(feed, new History()).get(feed);
const titleOf = (name) => state.feeds.find((feed) => feed.name === name)?.title ?? name ?? "Server";

async function readEvents() {
  const afresh = cursor === null;
  const from = afresh ? ["since", new Date((clock.now - SPAN - LONGEST_TURN) * 1000).toISOString()] : ["after", cursor];
  const events = await api.events([...TYPES, from]);
  if (!afresh && events.some((event) => event.type === "naming")) {
    [cursor, airtimeAt] = [null, -Infinity]; // past turns now have other names
    return readEvents();
  }
  if (afresh) histories.forEach((history) => Object.assign(history, { spans: [], content: null }));
  events.forEach((event) => event.feed && historyOf(event.feed).add(event));
  cursor = Math.max(state.last_event_id, events.at(-1)?.id ?? 0);
}

function showAlarms() {
  const ofFeeds = state.feeds.flatMap((feed) => feed.alarms.map((alarm) => ({ ...alarm, feed: feed.name })));
  const alarms = [...state.alarms, ...ofFeeds.sort((a, b) => seconds(b.wall_time) - seconds(a.wall_time))];
  showList($("#alarms"), "alarm", alarms.slice(0, MOST_BANNERS), (alarm) => `${alarm.feed} ${alarm.kind}`, (row, alarm) => {
    setText($("strong", row), ALARMS[alarm.kind]);
    setText($(".feed-name", row), titleOf(alarm.feed));
    setText($(".detail", row), alarm.detail);
    setText($("time", row), `since ${clock.time(seconds(alarm.wall_time))}`);
  });
  showHealth(alarms.length ? "alarm" : "well", `${count(state.feeds.length, "feed")} · ${alarms.length ? count(alarms.length, "alarm") : "no alarms"}`);
  document.title = alarms.length ? `(${alarms.length}) ubmfast` : "ubmfast";
}

function showHealth(health, text) {
  document.body.dataset.health = health;
  setText($("#health"), text);
}

function show(withLanes) {
  const place = new URLSearchParams(location.hash.slice(1));
  const picked = state.feeds.filter((feed) => place.getAll("feed").includes(feed.name));
  const feeds = picked.length ? picked : state.feeds;
  const tiles = (place.get("view") ?? (feeds.length > MOST_IN_DETAIL ? "tiles" : "lanes")) === "tiles";
  $("#feeds").className = tiles ? "tiles" : "lanes-view";
  $("#feeds").dataset.crowded = feeds.length > MOST_LARGE_TILES;
  setText($("#view"), picked.length ? "All feeds" : tiles ? "Show lanes" : "Show tiles");
  $("#view").onclick = () => (location.hash = picked.length ? "" : `view=${tiles ? "lanes" : "tiles"}`);
  setText($("#clock"), clock.time(clock.now));
  setText($("#date"), clock.date(clock.now));
  showAlarms();
  showList($("#feeds"), "feed", feeds, (feed) => feed.name, (card, feed) => {
    if (withLanes) {
      showHistory(card, feed, historyOf(feed.name));
      showToday(card, historyOf(feed.name), airtime.get(feed.name));
    }
    showNow(card, feed, historyOf(feed.name));
  });
}

async function update() {
  state = await api.get("feeds");
  clock.set(state.now);
  if (performance.now() - lanesAt > SPAN * 1000) cursor = null; // the machine slept
  const withLanes = performance.now() - lanesAt >= LANES_EVERY;
  if (withLanes) {
    lanesAt = performance.now();
    if (cursor !== state.last_event_id) await readEvents();
    if (performance.now() - airtimeAt >= AIRTIME_EVERY) {
      airtime = new Map((await api.get("airtime")).days.map((day) => [day.feed, day]));
      airtimeAt = performance.now();
    }
  }
  show(withLanes);
}

function askToken() {
  setText($("#login .error"), api.token.get() ? "The server did not accept that token." : "");
  $("#login").showModal();
  $("#login form").onsubmit = (event) => {
    event.preventDefault();
    api.token.set($("#token").value.trim());
    $("#login").close();
  };
  return new Promise((resolve) => ($("#login").onclose = resolve));
}

async function openLog() {
  $("#log").showModal();
  const since = new Date((clock.now - 86400) * 1000).toISOString();
  const spells = new Map(); // each alarm's end takes the place of its start
  for (const alarm of await api.events({ type: "alarm", since })) {
    const key = `${alarm.feed} ${alarm.kind}`;
    const raised = spells.get(key);
    spells.delete(key);
    const start = seconds(alarm.wall_time) - (alarm.seconds ?? 0);
    spells.set(alarm.active ? key : alarm.id, { ...alarm, start, detail: raised?.detail ?? alarm.detail });
  }
  const newestFirst = [...spells.values()].sort((a, b) => b.start - a.start);
  showList($("#log-list"), "logged", newestFirst, (alarm) => alarm.id, (row, alarm) => {
    setText($("time", row), clock.time(alarm.start));
    setText($("strong", row), ALARMS[alarm.kind]);
    setText($(".name", row), titleOf(alarm.feed));
    setText($(".note", row), `${alarm.active ? "Still on" : `Lasted ${duration(alarm.seconds)}`} · ${alarm.detail}`);
  });
}

$("#open-speakers").onclick = openSpeakers;
$("#open-log").onclick = openLog;
document.querySelectorAll(".close").forEach((button) => (button.onclick = () => button.closest("dialog").close()));
onhashchange = () => state && show(true);

for (;;) {
  let pause = LEVELS_EVERY;
  try {
    await update();
  } catch (error) {
    // A page that has stopped must never look like a station that is well.
    [cursor, airtimeAt] = [null, -Infinity];
    showHealth("away", `No answer from the server${clock.now ? ` since ${clock.time(clock.now)}` : ""}`);
    document.title = "(!) ubmfast";
    if (error.status === 401) {
      showHealth("away", "Waiting for the token");
      await askToken();
    } else pause = 1000;
  }
  await new Promise((resolve) => setTimeout(resolve, pause));
}
