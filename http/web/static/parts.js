// What several views are made of.

import { path } from './api.js';
import { html } from './dom.js';
import { ago, clock, runTime, shortKey, words } from './format.js';

export const jobAddress = (name) => path`#/jobs/${name}`;
export const tableAddress = (name) => path`#/tables/${name}`;
export const runAddress = (key) => path`#/runs/${key}`;

// With its life, since versions start over after a drop.
export const commitQuery = ({ version, id, life }) => ({ version, id: version === null ? id : null, life });

export const jobLink = (name) => html('a', { href: jobAddress(name) }, name);
export const tableLink = (name) => html('a', { href: tableAddress(name) }, name);
export const runLink = (key) => html('a', { class: 'key', href: runAddress(key), title: key }, shortKey(key));

export const badge = (state, text = words(state)) => html('span', { class: 'badge', 'data-state': state }, text);

export const badges = (states) =>
  html(
    'span',
    { class: 'badges' },
    states.map((state) => badge(state)),
  );

// A job's problems come before its state, which a later commit or a pause changes. A green "idle" would belie them.
export const standingOf = ({ problems, state }) =>
  problems.length > 0 && state === 'idle' ? problems : [...new Set([...problems, state])];
export const toneOf = (job) => (job.state === 'error' ? job.state : standingOf(job)[0]);

export const isUnfinished = (run) => run.state === 'queued' || run.state === 'running';

export const muted = (...children) => html('span', { class: 'muted' }, children);

export const empty = (...children) => html('p', { class: 'empty' }, children);

export const commas = (items) => items.map((item, index) => [index > 0 && ', ', item]);

// One of the daemon's sentences, with its commands set apart, its runs linked and its times local.
export function prose(text) {
  const special = /(`[^`]+`|\btc-[0-9a-f]{32}\b|\b\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z)/;
  return (text ?? '').split(special).map((part, index) => {
    if (index % 2 === 0) return part;
    if (part.startsWith('`')) return html('code', {}, part.slice(1, -1));
    if (part.startsWith('tc-')) return runLink(part);
    return Number.isNaN(Date.parse(part)) ? part : clock(part);
  });
}

export const heading = ({ above, title, states = [], actions }) =>
  html(
    'header',
    { class: 'heading' },
    html(
      'div',
      {},
      above && html('p', { class: 'above' }, above),
      html(
        'div',
        { class: 'title' },
        html('h1', {}, title),
        states.map((state) => badge(state)),
      ),
    ),
    actions && html('div', { class: 'actions' }, actions),
  );

export const callout = (state, ...children) => html('p', { class: 'callout', 'data-state': state }, children);

export const card = (title, aside, ...children) =>
  html(
    'section',
    { class: 'card', 'data-key': title ?? 'list' },
    title && html('header', {}, html('h2', {}, title), aside),
    children,
  );

// Pairs of a name and a value. One without a value is left out.
export const facts = (pairs) =>
  html(
    'dl',
    { class: 'facts' },
    pairs
      .filter(([, value]) => value || value === 0)
      .map(([name, value]) => html('div', {}, html('dt', {}, name), html('dd', {}, value))),
  );

// A column is [title, item => content, class]. In a "lead" column, the link stands for the whole row.
export function table(columns, items, keyOf) {
  const shown = columns.filter(Boolean);
  return html(
    'table',
    {},
    html(
      'thead',
      {},
      html(
        'tr',
        {},
        shown.map(([title, , kind]) => html('th', { scope: 'col', class: kind }, title)),
      ),
    ),
    html(
      'tbody',
      {},
      items.map((item) =>
        html(
          'tr',
          { 'data-key': keyOf(item) },
          shown.map(([title, content, kind]) => html('td', { class: kind, 'data-title': title }, content(item))),
        ),
      ),
    ),
  );
}

// Nothing for a table that has no data yet.
export function position(version, id) {
  if (version !== null && version !== -1) return `version ${version}`;
  return id;
}

function changesIn(run) {
  const [first, ...others] = run.updated_tables;
  if (!first) return muted('no new data');
  const { version } = run.tables[first];
  return [first, version !== null && muted(` v${version}`), others.length > 0 && muted(` and ${others.length} more`)];
}

function coverage(run) {
  if (run.partition !== null) return [run.partition, run.revision > 1 && muted(` revision ${run.revision}`)];
  const ticks = run.window && [clock(run.window.start), muted(' to '), clock(run.window.end)];
  const parts = [ticks, Object.keys(run.tables).length > 0 && changesIn(run)].filter(Boolean);
  return parts.length > 0 ? commas(parts) : muted('no tick or table');
}

export const runStanding = (run) => (isUnfinished(run) && run.attempt > 1 ? ['retrying', run.state] : [run.state]);

export const runTable = (runs, { withJob }) =>
  table(
    [
      ['State', (run) => badges(runStanding(run)), 'state'],
      ['Run', (run) => runLink(run.key), 'lead tight'],
      withJob && ['Job', (run) => jobLink(run.job)],
      ['Covers', coverage],
      ['Cause', (run) => muted(words(run.cause)), 'tight'],
      ['Created', (run) => ago(run.created_at), 'number'],
      ['Took', runTime, 'number'],
    ],
    runs,
    (run) => run.key,
  );
