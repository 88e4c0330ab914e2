const DAY = { day: "numeric", month: "short" };
const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const FORMATS = {
  day: DAY,
  minute: CLOCK,
  second: { ...CLOCK, second: "2-digit" },
  full: { ...DAY, year: "numeric", ...CLOCK, second: "2-digit" },
};
const formatters = Object.fromEntries(
  Object.entries(FORMATS).map(([name, options]) => [name, new Intl.DateTimeFormat(undefined, options)]),
);

export const DECODERS = { csvideonet: "CSVideoNet", omp: "OMP", linear: "Linear" };

export const when = (time, form = "full") => formatters[form].format(time * 1000);

export const counted = (count, thing) => `${count.toLocaleString()} ${thing}${count === 1 ? "" : "s"}`;

function scaled(value, units) {
  const [size, name] = units.findLast(([size]) => value >= size) ?? units[0];
  return `${(value / size).toFixed(value < 10 * size ? 1 : 0)} ${name}`;
}

export const duration = (seconds) => scaled(seconds, [[1, "s"], [60, "min"], [3600, "h"], [86400, "d"]]);
export const bitrate = (bits) => scaled(bits, [[1e3, "kbit/s"], [1e6, "Mbit/s"]]);
export const size = (bytes) => scaled(bytes, [[1e3, "kB"], [1e6, "MB"], [1e9, "GB"]]);

export const utcOffset = (time) => -60 * new Date(time * 1000).getTimezoneOffset();

/** To and from a datetime-local field. */
export const toField = (time) => new Date((time + utcOffset(time)) * 1000).toISOString().slice(0, 19);
export const fromField = (text) => new Date(text).getTime() / 1000;
