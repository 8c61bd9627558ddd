// The runs and the alerts of all jobs, newest first.

import { get } from './api.js';
import { html } from './dom.js';
import { ago, words } from './format.js';
import { badge, card, changed, empty, heading, jobLink, pager, prose, runTable, table } from './parts.js';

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

export const runsView = () => async (route) => {
  const { job, state, page } = route.query;
  const reply = await get('v1/runs', { job, state, limit: pageSize, page_token: page });
  const filter = (wanted) =>
    html(
      'a',
      {
        class: 'chip',
        'aria-current': wanted === state && 'true',
        href: changed(route, { state: wanted }),
      },
      wanted ?? 'all',
    );
  const nothing = empty(
    reply.next_page_token ? 'No run on this page fits. An older one may.' : 'There are no such runs.',
  );
  return [
    heading({ above: job && jobLink(job), title: 'Runs', actions: [undefined, ...runStates].map(filter) }),
    card(
      null,
      null,
      reply.runs.length > 0 ? runTable(reply.runs, { withJob: !job }) : nothing,
      pager(route, reply.next_page_token),
    ),
  ];
};

export const alertsView = () => async (route) => {
  const reply = await get('v1/alerts', { limit: pageSize, page_token: route.query.page });
  const list = table(
    [
      ['Event', (alert) => badge(alertColours[alert.event] ?? 'warning', words(alert.event)), 'state'],
      ['Job', (alert) => jobLink(alert.job), 'lead name'],
      ['Message', (alert) => prose(alert.message), 'prose'],
      ['Raised', (alert) => ago(alert.raised_at), 'number'],
    ],
    reply.alerts,
    (alert) => alert.id,
  );
  return [
    heading({ title: 'Alerts' }),
    card(
      null,
      null,
      reply.alerts.length > 0 ? list : empty('There are no alerts.'),
      pager(route, reply.next_page_token),
    ),
  ];
};
