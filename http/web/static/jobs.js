// All jobs, worst first.

import { refresh } from './actions.js';
import { get } from './api.js';
import { html } from './dom.js';
import { clock, count } from './format.js';
import { badge, card, changed, empty, heading, jobLink, muted, pager, prose, table } from './parts.js';

const pageSize = 50;
const typingPauseMs = 150;

function stateTile(route, state, number) {
  const isChosen = route.query.state === state;
  return html(
    'a',
    {
      class: number === 0 ? 'tile none' : 'tile',
      'data-state': state,
      'aria-current': isChosen && 'true',
      href: changed(route, { state: isChosen ? null : state }),
    },
    html('strong', {}, number.toLocaleString('en')),
    html('span', {}, state),
  );
}

function closureOf(pool) {
  if (pool.closed) return pool.opens_at && ['Closed until ', clock(pool.opens_at)];
  return pool.closes_at && ['Open until ', clock(pool.closes_at)];
}

const poolTable = (pools) =>
  table(
    [
      ['State', (pool) => (pool.closed ? badge('warning', 'closed') : badge('ok', 'open')), 'state'],
      ['Pool', (pool) => html('strong', {}, pool.name), 'lead name'],
      ['Hours', closureOf, 'prose'],
      ['Running', (pool) => `${pool.running} of ${pool.slots}`, 'number'],
      ['Waiting', (pool) => pool.waiting, 'number'],
    ],
    pools,
    (pool) => pool.name,
  );

export function jobsView() {
  let typingTimer;

  function searchBox(route) {
    const oninput = ({ target }) => {
      history.replaceState(null, '', changed(route, { search: target.value }));
      clearTimeout(typingTimer);
      typingTimer = setTimeout(refresh, typingPauseMs);
    };
    return html('input', {
      type: 'search',
      placeholder: 'Search jobs',
      'aria-label': 'Search jobs',
      value: route.query.search ?? '',
      oninput,
    });
  }

  return async (route, summary) => {
    const { state, search, page } = route.query;
    const [reply, { pools }] = await Promise.all([
      get('v1/jobs', { order: 'worst', limit: pageSize, state, search, page_token: page }),
      get('v1/pools'),
    ]);
    const total = Object.values(summary.jobs).reduce((sum, number) => sum + number);
    const list = table(
      [
        ['State', (job) => badge(job.state), 'state'],
        ['Job', (job) => jobLink(job.name), 'lead name'],
        [
          'Why',
          (job) => [
            prose(job.why),
            job.warnings?.length > 0 && [' ', badge('warning', count(job.warnings.length, 'warning'))],
          ],
          'prose',
        ],
      ],
      reply.jobs,
      (job) => job.name,
    );
    const nothing =
      total === 0
        ? empty('The configuration has no jobs yet.')
        : empty('No job fits. ', html('a', { href: route.address }, 'Show all jobs'));
    return [
      heading({ title: ['Jobs ', muted(total.toLocaleString('en'))], actions: searchBox(route) }),
      html(
        'nav',
        { class: 'tiles', 'aria-label': 'Filter by state' },
        Object.entries(summary.jobs).map(([name, number]) => stateTile(route, name, number)),
      ),
      card(null, null, reply.jobs.length > 0 ? list : nothing, pager(route, reply.next_page_token)),
      pools.length > 0 && card('Pools', null, poolTable(pools)),
    ];
  };
}
