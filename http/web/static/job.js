// One job: why it stands as it does, its timeline, partitions, runs and neighbours.

import { actionButton, confirmed } from './actions.js';
import { get, nullIfMissing, path, post, postOnce, withQuery } from './api.js';
import { backfillsCard } from './backfills.js';
import { html } from './dom.js';
import { clockAndDistance, count } from './format.js';
import { graphDrawing } from './graph.js';
import { auditTable } from './history.js';
import { closureOf } from './jobs.js';
import {
  callout,
  card,
  commas,
  empty,
  facts,
  heading,
  muted,
  prose,
  runAddress,
  runTable,
  standingOf,
  toneOf,
} from './parts.js';
import { partitionsCard } from './partitions.js';
import { timelineCard } from './timeline.js';

const actsListed = 5;
const runsListed = 10;
const runsDrawn = 30;

function buttons(job) {
  const address = path`v1/jobs/${job.name}`;
  const pause = async () => {
    const after = await post(`${address}/${job.paused ? 'resume' : 'pause'}`);
    if (job.paused && after.paused)
      throw new Error('The configuration pauses this job. Change its pause_status there.');
  };
  const run = async () => {
    const detail =
      job.tables.length > 0
        ? `${job.name} runs on what is pending, without waiting for its condition or its timers.`
        : `${job.name} runs at once${job.next_tick ? ', without waiting for its next tick' : ''}.`;
    const answer = await confirmed('Run this job now?', detail, 'Run now');
    if (!answer) return null;
    const { hash } = location;
    const { runs } = await postOnce(`${address}/runs`, {}, answer);
    if (runs.length !== 1 || hash !== location.hash) return `Queued ${count(runs.length, 'run')}.`;
    location.hash = runAddress(runs[0].key);
    return null;
  };
  const skip = async () => {
    const detail = `${job.name} passes over its pending changes, ticks and failures, and starts nothing. Runs under way go on.`;
    const answer = await confirmed('Skip all that is pending?', detail, 'Skip');
    if (!answer) return null;
    const { total } = await post(`${address}/skip`, answer);
    return total === 0 ? 'Nothing was pending.' : `Recorded ${count(total, 'skipped run')}.`;
  };
  return [
    actionButton(job.paused ? 'Resume' : 'Pause', pause),
    actionButton('Skip', skip),
    actionButton('Run now', run, { class: 'primary' }),
  ];
}

function poolOf(job, pools) {
  const pool = pools.find(({ name }) => name === job.pool);
  const hours = pool && closureOf(pool);
  return [
    job.pool,
    pool && muted(` ${pool.running} of ${pool.slots} running, ${pool.waiting} waiting`, hours && ['. ', hours]),
  ];
}

function factsCard(job, pools) {
  const listed = (parameter) => (value) => html('a', { href: withQuery('#/jobs', { [parameter]: value }) }, value);
  const pairs = [
    ['Description', job.description],
    ['Owner', job.owner && listed('owner')(job.owner)],
    ['Team', job.team],
    ['Tags', job.tags.length > 0 && commas(job.tags.map(listed('tag')))],
    ['Paused by', job.paused_by],
    ['Schedule', job.schedules.join('; ')],
    ['Next tick', clockAndDistance(job.next_tick)],
    ['Deadline', job.deadline && [job.deadline.schedule, muted(` then it ${job.deadline.then}s`)]],
    ['Next deadline', clockAndDistance(job.next_deadline)],
    ['Pool', job.pool && poolOf(job, pools)],
  ];
  return pairs.some(([, value]) => value) && card(null, null, facts(pairs));
}

function runsCard(job, runs) {
  const link = (text, state) => html('a', { href: withQuery('#/runs', { job: job.name, state }) }, text);
  return card(
    'Runs',
    html('div', { class: 'links' }, link('Failed', 'failed'), link('Skipped', 'skipped'), link('All runs')),
    runs.length > 0 ? runTable(runs.slice(0, runsListed), { withJob: false }) : empty('This job has not run yet.'),
  );
}

const auditCard = (job, entries) =>
  entries.length > 0 &&
  card(
    'Audit trail',
    html('a', { href: withQuery('#/audit', { job: job.name }) }, 'All acts'),
    auditTable(entries, { withJob: false }),
  );

const surroundings = (route, graph, job) =>
  graph.tables.length > 0 ? graphDrawing(route, graph, { job }) : empty('This job neither watches nor writes a table.');

export function jobView(name) {
  const partitions = partitionsCard();

  return async (route) => {
    const [job, { runs }, graph, { entries }] = await Promise.all([
      get(path`v1/jobs/${name}`),
      get('v1/runs', { job: name, limit: runsDrawn }),
      get('v1/graph', { job: name }).catch(nullIfMissing),
      get('v1/audit', { job: name, limit: actsListed }),
    ]);
    const [timeline, grid, backfills, { pools }] = await Promise.all([
      timelineCard(job, runs),
      job.partitioned && partitions(route, job),
      (job.partitioned || job.schedules.length > 0 || route.query.backfill) && backfillsCard(route, job),
      job.pool ? get('v1/pools') : {},
    ]);
    return [
      heading({
        above: html('a', { href: '#/jobs' }, 'Jobs'),
        title: job.name,
        states: standingOf(job),
        actions: buttons(job),
      }),
      callout(toneOf(job), prose(job.why)),
      job.warnings.map((warning) => callout('warning', prose(warning))),
      factsCard(job, pools),
      timeline,
      grid,
      backfills,
      runsCard(job, runs),
      auditCard(job, entries),
      graph && card('Upstream and downstream', null, surroundings(route, graph, name)),
    ];
  };
}
