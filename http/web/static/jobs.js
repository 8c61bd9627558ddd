// All jobs, worst first.

import { get } from './api.js';
import { html } from './dom.js';
import { clock, count, sentence } from './format.js';
import { filtered, nothingListed, pager, searchBox, setFilters } from './lists.js';
import { badge, badges, callout, card, heading, jobLink, muted, prose, standingOf, table } from './parts.js';
import { pageToken } from './place.js';

const pageSize = 50;

// `parameter` is "problem" or "state".
function tiles(route, parameter, counts) {
  const tile = ([name, number]) => {
    const isChosen = route.query[parameter] === name;
    return html(
      'a',
      {
        class: number === 0 ? 'tile none' : 'tile',
        'data-state': name,
        'aria-current': isChosen && 'true',
        href: filtered(route, { state: null, problem: null, [parameter]: isChosen ? null : name }),
      },
      html('strong', {}, number.toLocaleString('en')),
      html('span', {}, name),
    );
  };
  return html('nav', { class: `tiles by-${parameter}`, 'aria-label': `Filter by ${parameter}` }, counts.map(tile));
}

export function closureOf(pool) {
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

const whyOf = (job) => [
  prose(job.why),
  job.warnings.length > 0 && [' ', badge('warning', count(job.warnings.length, 'warning'))],
];

function jobTable(route, jobs) {
  const ownerOf = ({ owner }) => owner && html('a', { href: filtered(route, { owner }) }, owner);
  return table(
    [
      ['State', (job) => badges(standingOf(job)), 'state'],
      ['Job', (job) => jobLink(job.name), 'lead name'],
      jobs.some((job) => job.owner) && ['Owner', ownerOf, 'tight'],
      ['Why', whyOf, 'prose'],
    ],
    jobs,
    (job) => job.name,
  );
}

const refusalOf = (team) =>
  team.error &&
  callout(
    'error',
    `The files of team ${team.name} are refused, and its last good jobs go on. `,
    prose(sentence(team.error)),
  );

export const jobsView = () => async (route, summary) => {
  const { state, problem, search, owner, tag } = route.query;
  const query = { order: 'worst', limit: pageSize, state, problem, search, owner, tag, page_token: pageToken(route) };
  const [{ jobs, next_page_token: next }, { pools }, { teams }] = await Promise.all([
    get('v1/jobs', query),
    get('v1/pools'),
    get('v1/teams'),
  ]);
  const total = Object.values(summary.jobs).reduce((sum, number) => sum + number);
  // The problem of that name counts those too that wait or are paused.
  const states = Object.entries(summary.jobs).filter(([name]) => name !== 'failed');
  return [
    heading({
      title: ['Jobs ', muted(total.toLocaleString('en'))],
      actions: [setFilters(route, ['owner', 'tag']), searchBox(route, 'Search jobs')],
    }),
    teams.map(refusalOf),
    html(
      'div',
      { class: 'counts' },
      tiles(route, 'problem', Object.entries(summary.problems)),
      tiles(route, 'state', states),
    ),
    card(
      null,
      null,
      jobs.length > 0 ? jobTable(route, jobs) : nothingListed(route, next, 'job', 'The configuration has no jobs yet.'),
      pager(route, next),
    ),
    pools.length > 0 && card('Pools', null, poolTable(pools)),
  ];
};
