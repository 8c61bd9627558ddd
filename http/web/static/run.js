// One run: its ranges, its parameters and its log as it grows.

import { actionButton, confirmed } from './actions.js';
import { get, path, post, withQuery } from './api.js';
import { html } from './dom.js';
import { ago, clock, runTime, sentence, shortKey, words } from './format.js';
import { logCard } from './log.js';
import {
  callout,
  card,
  commas,
  facts,
  heading,
  isUnfinished,
  jobAddress,
  jobLink,
  muted,
  position,
  prose,
  runLink,
  runStanding,
  table,
  tableLink,
} from './parts.js';
import { amend } from './place.js';

function buttons(run) {
  const button = (label, question, detail, action, body) =>
    actionButton(
      label,
      async () => {
        const answer = await confirmed(question, `${run.job}, run ${shortKey(run.key)}. ${detail}`, label);
        if (!answer) return;
        await post(path`v1/runs/${run.key}/${action}`, { ...body, ...answer });
        amend({ attempt: null });
      },
      { class: action === 'retry' && 'primary', 'data-key': label },
    );
  const resolve = (state, detail) =>
    button(`Mark ${state}`, `Mark this run as ${state}?`, detail, 'resolve', { state });

  if (isUnfinished(run)) {
    return (
      !run.cancel_requested &&
      button('Cancel run', 'Cancel this run?', 'Its work is stopped, or never starts.', 'cancel')
    );
  }
  if (run.state === 'succeeded' || run.state === 'skipped' || run.covered_by) return null;
  const risk =
    run.state === 'unknown' ? ' The last attempt may have done its work, which would then be done twice.' : '';
  return [
    resolve('succeeded', 'Its range counts as done, and no later run covers it.'),
    run.state === 'unknown' && resolve('failed', 'The next run covers its range, and the job goes on.'),
    button('Retry', 'Retry this run?', `A new attempt starts with the same key and range.${risk}`, 'retry'),
  ];
}

// An engine's address comes from outside, so only a web address becomes a link.
function engineLink({ link, remote_id: id }) {
  return /^https?:\/\//i.test(link) ? html('a', { href: link, target: '_blank', rel: 'noreferrer' }, id ?? link) : id;
}

const summaryOf = (run) =>
  facts([
    ['Job', jobLink(run.job)],
    ['Cause', words(run.cause)],
    ['Partition', run.partition],
    ['Revision', run.partition !== null && run.revision],
    ['Tick', clock(run.scheduled_at)],
    ['Window', run.window && [html('time', {}, run.window.start), ' to ', html('time', {}, run.window.end)]],
    ['Missing tables', run.missing.length > 0 && commas(run.missing.map(tableLink))],
    ['Created', clock(run.created_at)],
    ['Started', clock(run.started_at)],
    [run.ended_at ? 'Took' : 'Running for', runTime(run)],
    ['Attempt', run.state !== 'skipped' && run.attempt],
    ['Next attempt', ago(run.retry_at)],
    ['Exit code', run.exit_code],
    ['Covered by', run.covered_by && runLink(run.covered_by)],
    [
      'Backfill',
      run.backfill && html('a', { href: withQuery(jobAddress(run.job), { backfill: run.backfill }) }, 'Progress'),
    ],
    ['In the engine', engineLink(run)],
    ['Key', html('code', {}, run.key)],
  ]);

const rangesOf = (run) =>
  table(
    [
      ['Table', ([name]) => tableLink(name), 'lead'],
      ['After', ([, range]) => position(range.from_version, range.from_id) ?? muted('the beginning')],
      ['Up to', ([, range]) => position(range.version, range.id) ?? muted('no data')],
      ['Changed', ([, range]) => (range.updated ? 'yes' : muted('no'))],
    ],
    Object.entries(run.tables),
    ([name]) => name,
  );

export function runView(key) {
  const logOf = logCard();

  return async (route) => {
    const run = await get(path`v1/runs/${key}`);
    const log = run.state !== 'skipped' && (await logOf(route, run));
    const parameters = Object.entries(run.parameters).map(([name, value]) => [name, html('code', {}, value)]);
    const isRetried = runStanding(run).includes('retrying');
    const details = [card(null, null, summaryOf(run)), log];
    return [
      heading({
        above: jobLink(run.job),
        title: `Run ${shortKey(run.key)}`,
        states: runStanding(run),
        actions: buttons(run),
      }),
      run.message &&
        callout(isRetried ? 'retrying' : run.state, isRetried && 'The attempt before: ', prose(sentence(run.message))),
      run.trouble && callout('warning', prose(run.trouble)),
      run.cancel_requested && isUnfinished(run) && callout('warning', 'This run is being cancelled.'),
      run.state === 'failed' || run.state === 'unknown' ? details.reverse() : details,
      Object.keys(run.tables).length > 0 && card('Ranges', null, rangesOf(run)),
      parameters.length > 0 && card('Parameters', null, facts(parameters)),
    ];
  };
}
