import { html } from './dom.js';

let daemonLeadMs = 0;

// Ages are told by the daemon's clock, which may differ from the browser's.
export function setDaemonTime(time) {
  daemonLeadMs = Date.parse(time) - Date.now();
}

export const now = () => Date.now() + daemonLeadMs;

export const count = (number, noun) => `${number.toLocaleString('en')} ${noun}${number === 1 ? '' : 's'}`;

export const words = (name) => name.replaceAll('_', ' ');

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1) + (/[.?!]$/.test(text) ? '' : '.');

export const shortKey = (key) => key.slice(0, 11);

export function duration(ms) {
  const seconds = Math.max(0, ms) / 1000;
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 9.95) return `${Number(seconds.toFixed(1))} s`;
  if (seconds < 90) return `${Math.round(seconds)} s`;
  if (seconds < 90 * 60) return `${Math.round(seconds / 60)} min`;
  if (seconds < 48 * 3600) return `${Number((seconds / 3600).toFixed(1))} h`;
  return `${Math.round(seconds / 86400)} days`;
}

const timeOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' });
const dateAndTime = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium', hourCycle: 'h23' });

// In the browser's time zone, with the date unless it is today.
export function clockText(time) {
  const date = new Date(time);
  return (date.toDateString() === new Date(now()).toDateString() ? timeOfDay : dateAndTime).format(date);
}

const timeElement = (time, text) => html('time', { datetime: time, title: time }, text);

export const clock = (time) => time && timeElement(time, clockText(time));

export function ago(time) {
  if (!time) return null;
  const seconds = Math.round((now() - Date.parse(time)) / 1000);
  if (Math.abs(seconds) < 2) return timeElement(time, 'just now');
  return timeElement(time, seconds > 0 ? `${duration(seconds * 1000)} ago` : `in ${duration(-seconds * 1000)}`);
}

export const clockAndDistance = (time) => time && [clock(time), ' ', html('span', { class: 'muted' }, ago(time))];

export const runTime = (run) =>
  run.started_at && duration((run.ended_at ? Date.parse(run.ended_at) : now()) - Date.parse(run.started_at));
