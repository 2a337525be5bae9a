// How times, labels and kinds are put into words.

export const ALARMS = { dead_air: "Dead air", tone: "Steady tone", feed_lost: "Feed lost", record: "Not recording" };
export const CONTENT = {
  speech: "Speech", speech_over_music: "Speech over music", music: "Music", other: "Other sound", tone: "Tone", silence: "Silence",
};

export const seconds = (isoTime) => Date.parse(isoTime) / 1000;
export const isLabel = (speaker) => /^SPEAKER_\d+$/.test(speaker);
export const count = (n, thing) => `${n} ${thing}${n === 1 ? "" : "s"}`;

/** 0:07, 12:34 or 1:02:03 */
export function duration(total) {
  const whole = Math.max(0, Math.floor(total));
  const [h, m, s] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60, whole % 60];
  const two = (n) => String(n).padStart(2, "0");
  return h ? `${h}:${two(m)}:${two(s)}` : `${m}:${two(s)}`;
}

/** The server's clock, in the server's time zone, whatever those of the machine behind the screen say. */
export const clock = {
  now: 0,
  offset: 0,
  set(isoTime) {
    this.now = seconds(isoTime);
    this.offset = seconds(`${isoTime.slice(0, 23)}Z`) - this.now;
  },
  local(time) {
    return new Date(Math.round((time + this.offset) * 1000));
  },
  time(time) {
    return this.local(time).toISOString().slice(11, 19);
  },
  date(time) {
    return this.local(time).toLocaleDateString("en-GB", { timeZone: "UTC", weekday: "short", day: "numeric", month: "short" });
  },
};
