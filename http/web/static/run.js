// One run: its ranges, its parameters and its log as it grows.

import { actionButton, confirmed, refresh, tell } from './actions.js';
import { get, path, post, send, withQuery } from './api.js';
import { html } from './dom.js';
import { ago, clock, runTime, sentence, shortKey, words } from './format.js';
import {
  callout,
  card,
  changed,
  commas,
  empty,
  facts,
  heading,
  jobAddress,
  jobLink,
  muted,
  position,
  prose,
  runLink,
  table,
  tableLink,
} from './parts.js';

const maxLogCharacters = 200000;
const attemptsOffered = 10;
// eslint-disable-next-line no-control-regex -- A terminal's colour codes begin with the escape character.
const colourCodes = /\x1b\[[0-9;]*[A-Za-z]/g;

const isUnfinished = (run) => run.state === 'queued' || run.state === 'running';

function buttons(run) {
  const button = (label, question, detail, action, body) =>
    actionButton(
      label,
      async () => {
        if (await confirmed(question, detail, label)) await post(path`v1/runs/${run.key}/${action}`, body);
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

// Returns a function that fetches only what is new, and gives all that is kept.
function logFollower(address) {
  let log = {};
  return async (run, attempt) => {
    // A log that has passed its cap is rewritten in place, so it is read anew when the run's state changes.
    const phase = `${attempt} ${run.attempt} ${run.state}`;
    if (log.phase !== phase) log = { phase, offset: 0, text: '', isCut: false, decoder: new TextDecoder() };
    const response = await send(withQuery(address, { attempt, offset: log.offset }));
    log.text += log.decoder.decode(await response.arrayBuffer(), { stream: true });
    log.offset = Number(response.headers.get('Tablecue-Next-Offset'));
    log.attempt = Number(response.headers.get('Tablecue-Attempt'));
    log.isCut ||= log.text.length > maxLogCharacters;
    log.text = log.text.slice(-maxLogCharacters);
    return log;
  };
}

async function download(run, attempt) {
  try {
    const response = await send(withQuery(path`v1/runs/${run.key}/log`, { attempt }));
    const href = URL.createObjectURL(await response.blob());
    html('a', { href, download: `${run.key}.${attempt}.log` }).click();
    URL.revokeObjectURL(href);
  } catch (error) {
    tell(sentence(error.message), true);
    refresh();
  }
}

function logCard(route, run, log) {
  const offered = Math.min(run.attempt, attemptsOffered);
  const attempts = Array.from({ length: offered }, (_, index) => run.attempt - offered + index + 1);
  const choice = (attempt) =>
    html(
      'a',
      {
        class: 'chip',
        'aria-current': attempt === log.attempt && 'true',
        href: changed(route, { attempt }),
      },
      attempt,
    );
  const tools = html(
    'div',
    { class: 'actions' },
    run.attempt > 1 && [muted('Attempt'), attempts.map(choice)],
    log.text && html('button', { class: 'quiet', onclick: () => download(run, log.attempt) }, 'Download'),
  );
  return card(
    'Log',
    tools,
    log.text
      ? html('pre', { 'data-follow': true, tabindex: 0, 'aria-label': 'Log' }, log.text.replace(colourCodes, ''))
      : empty(isUnfinished(run) ? 'No output yet.' : 'There is no output.'),
    log.isCut && html('p', { class: 'note' }, 'This is the end of the log. Download it to read the rest.'),
  );
}

export function runView(key) {
  const follow = logFollower(path`v1/runs/${key}/log`);

  return async (route) => {
    const run = await get(path`v1/runs/${key}`);
    const log = run.state !== 'skipped' && (await follow(run, route.query.attempt));
    const parameters = Object.entries(run.parameters).map(([name, value]) => [name, html('code', {}, value)]);
    return [
      heading({ above: jobLink(run.job), title: `Run ${shortKey(run.key)}`, state: run.state, actions: buttons(run) }),
      run.message && callout(run.state, prose(sentence(run.message))),
      run.trouble && callout('warning', prose(run.trouble)),
      run.cancel_requested && isUnfinished(run) && callout('warning', 'This run is being cancelled.'),
      card(null, null, summaryOf(run)),
      log && logCard(route, run, log),
      Object.keys(run.tables).length > 0 && card('Ranges', null, rangesOf(run)),
      parameters.length > 0 && card('Parameters', null, facts(parameters)),
    ];
  };
}
