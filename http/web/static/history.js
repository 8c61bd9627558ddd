// The runs, the alerts and the audit trail of all jobs, newest first.

import { get, withQuery } from './api.js';
import { html } from './dom.js';
import { ago, shortKey, words } from './format.js';
import { chips, nothingListed, pager, searchBox, setFilters } from './lists.js';
import { badge, callout, card, heading, jobLink, muted, prose, runLink, runTable, table, tableLink } from './parts.js';
import { pageToken } from './place.js';

const pageSize = 50;
const runStates = ['queued', 'running', 'succeeded', 'failed', 'cancelled', 'unknown', 'skipped'];
const alertColours = {
  trigger_error: 'error',
  trigger_recovered: 'ok',
  run_failed: 'failed',
  run_unknown: 'unknown',
  run_started: 'running',
  run_succeeded: 'succeeded',
};

function listCard(route, reply, items, draw, noun, whenUnfiltered) {
  const next = reply.next_page_token;
  const list = items.length > 0 ? draw(items) : nothingListed(route, next, noun, whenUnfiltered);
  return card(null, null, list, pager(route, next));
}

export const runsView = () => async (route) => {
  const { job, state, search, backfill } = route.query;
  const reply = await get('v1/runs', { job, state, search, backfill, limit: pageSize, page_token: pageToken(route) });
  return [
    heading({
      above: job && jobLink(job),
      title: 'Runs',
      actions: [setFilters(route, ['job', 'backfill']), searchBox(route, 'Job, partition or key')],
    }),
    chips(route, 'state', runStates),
    listCard(route, reply, reply.runs, (runs) => runTable(runs, { withJob: !job }), 'run', 'There are no runs yet.'),
  ];
};

const alertTable = (alerts) =>
  table(
    [
      ['Event', (alert) => badge(alertColours[alert.event] ?? 'warning', words(alert.event)), 'state'],
      ['Job', (alert) => alert.job && jobLink(alert.job), 'lead name'],
      ['Message', (alert) => prose(alert.message), 'prose'],
      ['Raised', (alert) => ago(alert.raised_at), 'number'],
    ],
    alerts,
    (alert) => alert.id,
  );

export const alertsView = () => async (route) => {
  const reply = await get('v1/alerts', { limit: pageSize, page_token: pageToken(route) });
  const failing = new Map(reply.failing_recipients.map(({ recipient, error }) => [recipient, error]));
  return [
    heading({ title: 'Alerts' }),
    [...failing].map(([recipient, error]) => callout('error', `Alerts do not reach ${recipient}: ${error}`)),
    listCard(route, reply, reply.alerts, alertTable, 'alert', 'There are no alerts.'),
  ];
};

const subjectOf = (entry) =>
  [
    entry.run && runLink(entry.run),
    entry.backfill &&
      html('a', { class: 'key', href: withQuery('#/runs', { backfill: entry.backfill }) }, shortKey(entry.backfill)),
    entry.table && tableLink(entry.table),
    entry.detail,
  ].map((part) => part && [part, ' ']);

export const auditTable = (entries, { withJob = true } = {}) =>
  table(
    [
      ['Act', (entry) => html('strong', {}, entry.action), 'state'],
      withJob && ['Job', (entry) => entry.job && jobLink(entry.job), 'lead'],
      ['On', subjectOf],
      ['By', (entry) => entry.by ?? muted('no token')],
      ['Reason', (entry) => entry.reason, 'prose'],
      ['When', (entry) => ago(entry.at), 'number'],
    ],
    entries,
    (entry) => `${entry.at} ${entry.job}`,
  );

export const auditView = () => async (route) => {
  const reply = await get('v1/audit', { job: route.query.job, limit: pageSize, page_token: pageToken(route) });
  return [
    heading({ title: 'Audit trail', actions: setFilters(route, ['job']) }),
    listCard(route, reply, reply.entries, auditTable, 'act', 'Nobody has paused, run or changed anything yet.'),
  ];
};
