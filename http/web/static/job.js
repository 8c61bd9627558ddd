// One job: why it stands as it does, its timeline, partitions, runs and neighbours.

import { actionButton, confirmed } from './actions.js';
import { get, nullIfMissing, path, post, withQuery } from './api.js';
import { html } from './dom.js';
import { clockAndDistance, count } from './format.js';
import { graphDrawing } from './graph.js';
import { callout, card, empty, facts, heading, prose, runAddress, runTable } from './parts.js';
import { partitionsCard, tickBackfillCard } from './partitions.js';
import { timelineCard } from './timeline.js';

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
    if (!(await confirmed('Run this job now?', detail, 'Run now'))) return null;
    const { runs } = await post(`${address}/runs`);
    if (runs.length !== 1) return `${runs.length} runs are queued.`;
    location.hash = runAddress(runs[0].key);
    return null;
  };
  const skip = async () => {
    const detail = `${job.name} passes over its pending changes, ticks and failures, and starts nothing. Runs under way go on.`;
    if (!(await confirmed('Skip all that is pending?', detail, 'Skip'))) return null;
    const { total } = await post(`${address}/skip`);
    return total === 0 ? 'Nothing was pending.' : `Recorded ${count(total, 'skipped run')}.`;
  };
  return [
    actionButton(job.paused ? 'Resume' : 'Pause', pause),
    actionButton('Skip', skip),
    actionButton('Run now', run, { class: 'primary' }),
  ];
}

function timetableCard(job) {
  const pairs = [
    ['Next tick', clockAndDistance(job.next_tick)],
    ['Next deadline', clockAndDistance(job.next_deadline)],
    ['Pool', job.pool],
  ];
  return pairs.some(([, value]) => value) && card(null, null, facts(pairs));
}

const surroundings = (graph, name) =>
  graph.tables.length > 0 ? graphDrawing(graph, { job: name }) : empty('This job neither watches nor writes a table.');

export function jobView(name) {
  const partitions = partitionsCard(name);

  return async (route) => {
    const [job, { runs }, graph] = await Promise.all([
      get(path`v1/jobs/${name}`),
      get('v1/runs', { job: name, limit: runsDrawn }),
      get('v1/graph', { job: name }).catch(nullIfMissing),
    ]);
    const [timeline, grid] = await Promise.all([
      timelineCard(job, runs),
      job.partitioned ? partitions(route) : tickBackfillCard(route),
    ]);
    return [
      heading({
        above: html('a', { href: '#/jobs' }, 'Jobs'),
        title: job.name,
        state: job.state,
        actions: buttons(job),
      }),
      callout(job.state, prose(job.why)),
      (job.warnings ?? []).map((warning) => callout('warning', prose(warning))),
      timetableCard(job),
      timeline,
      grid,
      card(
        'Runs',
        html('a', { href: withQuery('#/runs', { job: name }) }, 'All runs'),
        runs.length > 0 ? runTable(runs.slice(0, runsListed), { withJob: false }) : empty('This job has not run yet.'),
      ),
      graph && card('Upstream and downstream', null, surroundings(graph, name)),
    ];
  };
}
