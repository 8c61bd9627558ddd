// All tables, and one table with its commits and what became of each.

import { get, nullIfMissing, path } from './api.js';
import { html } from './dom.js';
import { ago, clock, sentence, words } from './format.js';
import { graphDrawing } from './graph.js';
import { chips, nothingListed, pager, searchBox } from './lists.js';
import {
  badge,
  callout,
  card,
  commas,
  commitQuery,
  empty,
  facts,
  heading,
  jobLink,
  muted,
  position,
  prose,
  runLink,
  table,
  tableLink,
} from './parts.js';
import { changed, pageToken } from './place.js';

const tablesPerPage = 50;
const commitsPerPage = 20;
const runsPerCommit = 5;
const commitKinds = { change: 'changed data', event: 'drops and other events', other: 'changed nothing' };

const remarksOn = (item) =>
  [item.cause, ...item.warnings, !item.declared && 'The configuration does not declare it.']
    .filter(Boolean)
    .map(sentence);

export const tablesView = () => async (route) => {
  const { search, state } = route.query;
  const reply = await get('v1/tables', { search, state, limit: tablesPerPage, page_token: pageToken(route) });
  const list = table(
    [
      ['State', (item) => badge(item.state), 'state'],
      ['Table', (item) => tableLink(item.name), 'lead name'],
      ['Position', (item) => position(item.version, item.id) ?? muted('no data yet')],
      ['Remarks', (item) => prose(remarksOn(item).join(' ')), 'prose'],
    ],
    reply.tables,
    (item) => item.name,
  );
  return [
    heading({ title: 'Tables', actions: searchBox(route, 'Search tables') }),
    chips(route, 'state', ['ok', 'dropped', 'unreachable']),
    card(
      null,
      null,
      reply.tables.length > 0 ? list : nothingListed(route, reply.next_page_token, 'table', 'There are no tables yet.'),
      pager(route, reply.next_page_token),
    ),
  ];
};

const receiptAddress = (route, commit) => changed(route, { ...commitQuery(commit), receipt: null });

function commitLink(route, commit) {
  const text = position(commit.version, commit.id) ?? words(commit.event);
  if (commit.version === null && commit.id === null) return text;
  return html('a', { href: receiptAddress(route, commit) }, text);
}

const outcomeOf = (route, commit) => [
  commas(commit.runs.slice(0, runsPerCommit).map(runLink)),
  commit.runs.length > runsPerCommit && [
    ' and ',
    html('a', { href: receiptAddress(route, commit) }, `${commit.runs.length - runsPerCommit} more`),
  ],
  commit.runs.length > 0 && commit.why && '. ',
  prose(commit.why),
];

const earlierLife = (commit, item) => commit.life !== item.life && [' ', muted('of an earlier life')];

function receipt(route, trace, item) {
  const close = html('a', { href: changed(route, { version: null, id: null, life: null, receipt: null }) }, 'Close');
  if (!trace) return card('Receipt', close, empty('This commit is not on record.'));
  const { commit, jobs, next_page_token: next } = trace;
  const runOf = (run) => html('div', {}, badge(run.state), ' ', runLink(run.key), ' ', run.partition);
  return card(
    'Receipt',
    close,
    facts([
      ['Commit', [position(commit.version, commit.id), earlierLife(commit, item)]],
      ['Received', clock(commit.received_at)],
      ['From', commit.source],
    ]),
    next && html('p', { class: 'note' }, 'It changed more partitions than fit here. The next page has more.'),
    jobs.length > 0
      ? table(
          [
            ['Job', ({ job }) => jobLink(job), 'lead name'],
            ['Outcome', ({ runs, why }) => [runs.map(runOf), prose(why)], 'prose'],
          ],
          jobs,
          ({ job }) => job,
        )
      : empty('No job watches this table.'),
    pager(route, next, 'receipt'),
  );
}

export const tableView = (name) => async (route) => {
  const { version, id, life, search, kind } = route.query;
  const address = path`v1/tables/${name}`;
  const wantsReceipt = Boolean(version ?? id);
  const [item, reply, graph, trace] = await Promise.all([
    get(address),
    get(`${address}/commits`, { search, kind, limit: commitsPerPage, page_token: pageToken(route) }),
    get('v1/graph', { table: name }),
    wantsReceipt &&
      get(`${address}/trace`, { version, id, life, page_token: pageToken(route, 'receipt') }).catch(nullIfMissing),
  ]);
  const commits = table(
    [
      ['Commit', (commit) => [commitLink(route, commit), earlierLife(commit, item)], 'lead'],
      ['Kind', (commit) => commit.operation ?? words(commit.event)],
      ['From', (commit) => muted(commit.source)],
      ['Went into', (commit) => outcomeOf(route, commit), 'prose'],
      ['Received', (commit) => ago(commit.received_at), 'number'],
    ],
    reply.commits,
    (commit) => `${commit.received_at} ${commit.version} ${commit.id}`,
  );
  return [
    heading({ above: html('a', { href: '#/tables' }, 'Tables'), title: item.name, states: [item.state] }),
    remarksOn(item).map((remark) => callout('warning', prose(remark))),
    wantsReceipt && receipt(route, trace, item),
    card(
      'Commits',
      html(
        'div',
        { class: 'actions' },
        chips(route, 'kind', Object.keys(commitKinds), (value) => commitKinds[value]),
        searchBox(route, 'Version, id or partition'),
      ),
      reply.commits.length > 0
        ? commits
        : nothingListed(route, reply.next_page_token, 'commit', 'No commit is on record.'),
      pager(route, reply.next_page_token),
    ),
    graph.jobs.length > 0 && card('Upstream and downstream', null, graphDrawing(route, graph, { table: item.name })),
  ];
};
