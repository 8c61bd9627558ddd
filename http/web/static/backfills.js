// Starting a backfill, and following a job's backfills.

import { actionButton, confirmed, mayOperate } from './actions.js';
import { get, nullIfMissing, path, post, postOnce, withQuery } from './api.js';
import { html } from './dom.js';
import { ago, count, sentence } from './format.js';
import { pager } from './lists.js';
import { badge, card, muted, prose } from './parts.js';
import { amend, currentRoute, pageToken, refresh } from './place.js';

const backfillsPerPage = 5;

// Returns a function that gives the form, and the names of the partitions that it would run.
export function backfillForm() {
  let force = false;
  let plan = {};

  const requestOf = ({ query: { from, to } }) =>
    from && to && { partitions: { from: from.trim(), to: to.trim() }, force };

  // Only the daemon knows what a range means: a day may stand for its hours, and a date has many spellings.
  async function planOf(job, request) {
    const asked = JSON.stringify(request);
    if (plan.asked === asked) return plan;
    try {
      const { runs } = await post(path`v1/jobs/${job.name}/runs`, { ...request, dry_run: true });
      plan = { asked, names: runs.map((run) => run.partition) };
    } catch (error) {
      if (error.status < 400 || error.status >= 500) throw error;
      plan = { asked, refusal: sentence(error.message) };
    }
    return plan;
  }

  async function start(job) {
    const request = requestOf(currentRoute());
    if (!request) throw new Error('Choose the first and the last partition.');
    const address = path`v1/jobs/${job.name}/runs`;
    const { total, held } = await post(address, { ...request, list_runs: false, dry_run: true });
    const detail = [
      `${job.name} runs once for each partition from ${request.partitions.from} to ${request.partitions.to}. Live runs go first.`,
      held > 0 && ` ${count(held, 'run')} will wait for missing inputs.`,
      request.force && html('strong', {}, ' They run even if their inputs are missing.'),
    ];
    const answer = await confirmed(`Backfill ${count(total, 'partition')}?`, detail, 'Start backfill');
    if (!answer) return null;
    const { hash } = location;
    await postOnce(address, { ...request, list_runs: false }, answer);
    force = false;
    if (hash === location.hash) amend({ from: null, to: null, backfills: null });
    return `Started a backfill of ${count(total, 'partition')}.`;
  }

  return async (route, job) => {
    if (!mayOperate()) return { marked: new Set() };
    const request = requestOf(route);
    const { names, refusal } = request ? await planOf(job, request) : {};
    const field = (label, end) => {
      const oninput = ({ target }) => amend({ [end]: target.value }, { isTyping: true });
      return html('label', {}, label, html('input', { name: end, value: route.query[end] ?? '', size: 16, oninput }));
    };
    const onchange = ({ target }) => {
      force = target.checked;
      refresh();
    };
    const form = html(
      'div',
      { class: 'backfill', 'data-key': 'form' },
      field('From', 'from'),
      field('To', 'to'),
      html('label', {}, html('input', { type: 'checkbox', checked: force, onchange }), 'Even if inputs are missing'),
      html('span', { class: refusal ? 'refusal' : 'muted' }, refusal ?? (names && count(names.length, 'partition'))),
      actionButton('Backfill…', () => start(job)),
    );
    return { form, marked: new Set(names) };
  };
}

function progress(backfill, noun) {
  const range = backfill.from && [...new Set([backfill.from, backfill.to])].join(' to ');
  const cancel = async () => {
    const detail = `The queued and running runs of ${range ?? backfill.id} are cancelled.`;
    const answer = await confirmed('Cancel this backfill?', detail, 'Cancel backfill');
    if (answer) await post(path`v1/backfills/${backfill.id}/cancel`, answer);
  };
  const shares = Object.entries(backfill.counts).filter(([, number]) => number > 0);
  const title = `Backfill of ${count(backfill.total, backfill.downstream ? 'run' : noun)}${backfill.done ? ' has ended' : ''}`;
  return html(
    'div',
    { class: 'backfill progress', 'data-key': backfill.id },
    html('a', { href: withQuery('#/runs', { backfill: backfill.id }) }, html('strong', {}, title)),
    shares.map(([state, number]) => badge(state, `${number} ${state}`)),
    backfill.held > 0 && muted(`${backfill.held} waiting for inputs`),
    backfill.waiting > 0 && muted(`${backfill.waiting} to come downstream`),
    Object.entries(backfill.blocked).map(([job, number]) => badge('blocked', `${number} blocked in ${job}`)),
    range && muted(prose(range), ', started ', ago(backfill.created_at)),
    !backfill.done && actionButton('Cancel backfill', cancel),
    html(
      'div',
      { class: 'bar' },
      shares.map(([state, number]) => html('span', { 'data-state': state, style: `flex: ${number}` })),
    ),
  );
}

// The one that the address names is there too, whichever page or job it is of.
export async function backfillsCard(route, job) {
  const query = { limit: backfillsPerPage, page_token: pageToken(route, 'backfills') };
  const { backfills, next_page_token: next } = await get(path`v1/jobs/${job.name}/backfills`, query);
  const named = route.query.backfill;
  if (named && !backfills.some(({ id }) => id === named)) backfills.unshift({ id: named });
  const rows = await Promise.all(
    backfills.map(async (entry) => {
      const status = await get(path`v1/backfills/${entry.id}`).catch(nullIfMissing);
      return status && progress({ ...entry, ...status }, job.partitioned ? 'partition' : 'tick');
    }),
  );
  return rows.some(Boolean) && card('Backfills', null, rows, pager(route, next, 'backfills'));
}
