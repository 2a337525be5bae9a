// One feed's last ten minutes, and the lanes that show them.

import { $, setText, showList } from "./dom.js";
import { seconds } from "./words.js";

export const SPAN = 600;
const MOST_LANES = 5;
const COLOURS = 8;
const SVG = "http://www.w3.org/2000/svg";

export class History {
  spans = []; // {speaker or kind, start, end}
  content = null; // the span of what is on air now, whose end is not known yet
  colours = new Map(); // least recently shown first

  add(event) {
    const time = seconds(event.wall_time);
    if (event.type === "turn") {
      this.spans.push({ speaker: event.speaker, start: time, end: time + event.end - event.start });
    } else if (event.type === "alarm" && !event.active) {
      this.spans.push({ kind: "alarm", start: time - event.seconds, end: time });
    } else if (event.type === "content") {
      if (this.content) this.spans.push({ ...this.content, end: time });
      this.content = { kind: event.kind, start: time };
    }
  }

  /** A speaker keeps a colour until it is the one that has gone longest unused. */
  colour(speaker) {
    let colour = this.colours.get(speaker);
    this.colours.delete(speaker);
    if (colour === undefined && this.colours.size < COLOURS) colour = this.colours.size;
    if (colour === undefined) {
      const [[oldest, freed]] = this.colours;
      this.colours.delete(oldest);
      colour = freed;
    }
    this.colours.set(speaker, colour);
    return `var(--voice-${colour})`;
  }

  /** A lane for each of those who spoke last, one for all the others, and one for what is on air. */
  lanes(feed, now) {
    this.spans = this.spans.filter((span) => span.end > now - SPAN);
    const open = (fields, since) => ({ ...fields, start: seconds(since), end: now });
    const turns = this.spans.filter((span) => span.speaker);
    if (feed.speaker) turns.push(open({ speaker: feed.speaker }, feed.turn_since));
    const recent = [...new Set(turns.map((turn) => turn.speaker).reverse())];
    const shown = recent.slice(0, recent.length > MOST_LANES ? MOST_LANES - 1 : MOST_LANES);
    shown.sort(new Intl.Collator("en", { numeric: true }).compare);
    const lanes = shown.map((speaker) => ({
      speaker, title: speaker, colour: this.colour(speaker), spans: turns.filter((turn) => turn.speaker === speaker),
    }));
    if (recent.length > shown.length) {
      const spans = turns.filter((turn) => !shown.includes(turn.speaker));
      lanes.push({ role: "others", title: `${recent.length - shown.length} others`, spans });
    }
    const air = this.spans.filter((span) => span.kind);
    if (feed.content) air.push(open({ kind: feed.content }, feed.content_since));
    air.push(...feed.alarms.map((alarm) => open({ kind: "alarm" }, alarm.wall_time)));
    return [...lanes, { role: "air", title: feed.content ? "Music, alarms" : "Alarms", spans: air }];
  }
}

function draw(svg, spans, now) {
  const outlines = new Map();
  for (const { kind = "turn", start, end } of spans) {
    const [left, right] = [start, Math.max(end, start + 0.5)].map((time) => Math.max(0, time - now + SPAN).toFixed(2));
    outlines.set(kind, `${outlines.get(kind) ?? ""}M${left} 0H${right}V1H${left}Z`);
  }
  const alarmsOnTop = [...outlines].sort(([a], [b]) => (a === "alarm") - (b === "alarm"));
  svg.replaceChildren(...alarmsOnTop.map(([kind, outline]) => {
    const path = document.createElementNS(SVG, "path");
    path.setAttribute("class", kind);
    path.setAttribute("d", outline);
    return path;
  }));
}

export function showLanes(parent, lanes, now, offer) {
  showList(parent, "lane", lanes, (lane) => lane.role ?? `speaker ${lane.speaker}`, (element, lane) => {
    element.className = `lane ${lane.role ?? ""}`;
    element.style.setProperty("--voice", lane.colour ?? "var(--faint)");
    setText($("button", element), lane.title);
    offer($("button", element), lane.speaker);
    draw($("svg", element), lane.spans, now);
  });
}
