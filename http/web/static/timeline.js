// A job's recent past on one axis: a lane of commits for each table, then its waits and its runs.

import { get, path, withQuery } from './api.js';
import { html } from './dom.js';
import { clockText, count, duration, now, runTime, shortKey } from './format.js';
import { card, commitQuery, empty, muted, position, runAddress, tableAddress, tableLink } from './parts.js';

const maxTables = 6;
const commitsPerTable = 50;
const shortestSpanMs = 10000;
const ticks = [0, 0.25, 0.5, 0.75];

async function laneOf(table) {
  const reply = await get(path`v1/tables/${table}/commits`, { limit: commitsPerTable });
  const commits = reply.commits.map((commit) => ({ ...commit, at: Date.parse(commit.received_at) }));
  return { table, commits, isCut: reply.next_page_token !== null };
}

// When the oldest change came that no run has taken; false if there is none.
async function pendingSince(job, runs, lanes) {
  // Some partitions of a commit may have run while others wait, so its runs tell nothing.
  if (job.partitioned) return job.open_partitions > 0 && Date.parse((await get(path`v1/jobs/${job.name}/wait`)).since);
  const lastRun = Date.parse(runs.find((run) => run.cause !== 'backfill')?.created_at) || 0;
  const times = lanes
    .filter((lane) => job.pending_tables.includes(lane.table))
    .flatMap((lane) => lane.commits.filter((commit) => commit.data_change && commit.at >= lastRun))
    .map((commit) => commit.at);
  return times.length > 0 && Math.min(...times);
}

// From the first commit that a run covers until its start, and likewise for the changes that still wait.
function waitsOf(runs, lanes, pending, end) {
  const commits = lanes.flatMap((lane) => lane.commits).filter((commit) => commit.data_change);
  const waits = runs.map((run) => {
    const own = run.cause === 'backfill' ? [] : commits.filter((commit) => commit.runs.includes(run.key));
    const from = Math.min(Date.parse(run.created_at), ...own.map((commit) => commit.at));
    const to = Date.parse(run.started_at ?? run.ended_at) || end;
    return { key: run.key, from, to, text: `Run ${shortKey(run.key)} waited ${duration(to - from)}` };
  });
  if (!pending) return waits;
  return [...waits, { key: 'pending', from: pending, to: end, text: `Changes have waited ${duration(end - pending)}` }];
}

function drawing(runs, lanes, pending) {
  const end = now();
  const waits = waitsOf(runs, lanes, pending, end);
  const moments =
    waits.length > 0
      ? waits.map((wait) => wait.from)
      : lanes.flatMap((lane) => lane.commits.map((commit) => commit.at));
  const span = Math.max(shortestSpanMs, (end - Math.min(...moments)) * 1.03);
  const start = end - span;
  const percent = (ms) => `${((100 * Math.max(0, ms)) / span).toFixed(2)}%`;
  const place = (from, to) => `left: ${percent(from - start)}; width: ${percent(to - from)}`;
  const row = (label, ...marks) => [html('div', { class: 'lane-name' }, label), html('div', { class: 'lane' }, marks)];

  // The lists of runs and commits hold the same links for the keyboard.
  const commitMark = (commit) =>
    html('a', {
      class: commit.data_change ? 'commit' : 'commit inert',
      style: `left: ${percent(commit.at - start)}`,
      tabindex: -1,
      href: withQuery(tableAddress(commit.table), commitQuery(commit)),
      title: `${position(commit.version, commit.id) ?? commit.event} at ${clockText(commit.at)}. ${commit.why ?? ''}`,
    });
  const runMark = (run) =>
    html('a', {
      class: 'span',
      'data-state': run.state,
      style: place(Date.parse(run.started_at ?? run.ended_at), Date.parse(run.ended_at) || end),
      tabindex: -1,
      href: runAddress(run.key),
      title: `Run ${shortKey(run.key)}: ${run.state}, ${runTime(run) ?? 'never started'}`,
    });
  const skipMark = (run) =>
    html('a', {
      class: 'span',
      'data-state': run.state,
      style: `left: ${percent(Date.parse(run.created_at) - start)}`,
      tabindex: -1,
      href: runAddress(run.key),
      title: `Run ${shortKey(run.key)}: skipped at ${clockText(run.created_at)}`,
    });
  const cutMark = ({ isCut, commits }) =>
    isCut &&
    commits.at(-1)?.at > start &&
    html('span', { class: 'cut', style: place(start, commits.at(-1).at), title: 'Earlier commits are not shown' });
  const marks = (states) => states.flatMap((state) => runs.filter((run) => run.state === state).reverse()).map(runMark);
  const failures = marks(['unknown', 'failed']);

  return html(
    'div',
    { class: 'timeline' },
    lanes.map((lane) =>
      row(tableLink(lane.table), cutMark(lane), lane.commits.filter(({ at }) => at >= start).map(commitMark)),
    ),
    row(
      muted('Waits'),
      waits.map((wait) =>
        html('span', { class: 'span wait', 'data-key': wait.key, style: place(wait.from, wait.to), title: wait.text }),
      ),
    ),
    row(
      muted('Runs'),
      marks(['succeeded', 'running', 'cancelled']),
      runs.filter((run) => run.state === 'skipped').map(skipMark),
    ),
    // In a lane of their own, where no run beside them can cover them.
    failures.length > 0 && row(muted('Failures'), failures),
    html(
      'div',
      { class: 'axis' },
      ticks.map((share) => html('span', {}, clockText(start + share * span))),
      html('span', {}, 'now'),
    ),
  );
}

export async function timelineCard(job, runs) {
  const tables = [...new Set([...job.pending_tables, ...job.tables])].slice(0, maxTables).sort();
  const lanes = await Promise.all(tables.map(laneOf));
  const note = job.tables.length > tables.length && muted(`${tables.length} of ${count(job.tables.length, 'table')}`);
  const isBlank = runs.length === 0 && lanes.every((lane) => lane.commits.length === 0);
  const withoutTables = job.next_tick ? 'No tick has started a run yet.' : 'This job has no tables, and has not run.';
  const nothing = empty(tables.length > 0 ? 'No commit has come yet.' : withoutTables);
  return card('Timeline', note, isBlank ? nothing : drawing(runs, lanes, await pendingSince(job, runs, lanes)));
}
