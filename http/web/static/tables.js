// All tables, and one table with its commits and what became of each.

import { get, nullIfMissing, path } from './api.js';
import { html } from './dom.js';
import { ago, clock, sentence, words } from './format.js';
import { graphDrawing } from './graph.js';
import {
  badge,
  callout,
  card,
  changed,
  commas,
  empty,
  facts,
  heading,
  jobLink,
  muted,
  pager,
  position,
  prose,
  runLink,
  table,
  tableLink,
} from './parts.js';

const tablesPerPage = 50;
const commitsPerPage = 20;
const runsPerCommit = 5;

const remarksOn = (item) =>
  [item.cause, ...item.warnings, !item.declared && 'The configuration does not declare it.']
    .filter(Boolean)
    .map(sentence);

export const tablesView = () => async (route) => {
  const reply = await get('v1/tables', { limit: tablesPerPage, page_token: route.query.page });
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
    heading({ title: 'Tables' }),
    card(
      null,
      null,
      reply.tables.length > 0 ? list : empty('There are no tables yet.'),
      pager(route, reply.next_page_token),
    ),
  ];
};

function commitLink(route, commit) {
  const text = position(commit.version, commit.id) ?? words(commit.event);
  if (commit.version === null && commit.id === null) return text;
  const id = commit.version === null ? commit.id : null;
  return html('a', { href: changed(route, { page: route.query.page, version: commit.version, id }) }, text);
}

const outcomeOf = ({ runs, why }) => [
  commas(runs.slice(0, runsPerCommit).map(runLink)),
  runs.length > runsPerCommit && ` and ${runs.length - runsPerCommit} more`,
  runs.length === 0 && prose(why),
];

function receipt(route, trace) {
  const close = html('a', { href: changed(route, { page: route.query.page, version: null, id: null }) }, 'Close');
  if (!trace) return card('Receipt', close, empty('This commit is not on record.'));
  const { commit, jobs } = trace;
  const runOf = (run) => html('div', {}, badge(run.state), ' ', runLink(run.key), ' ', run.partition);
  return card(
    'Receipt',
    close,
    facts([
      ['Commit', position(commit.version, commit.id)],
      ['Received', clock(commit.received_at)],
      ['From', commit.source],
    ]),
    jobs.length > 0
      ? table(
          [
            ['Job', (item) => jobLink(item.job), 'lead name'],
            ['Outcome', (item) => [item.runs.map(runOf), prose(item.why)], 'prose'],
          ],
          jobs,
          (item) => item.job,
        )
      : empty('No job watches this table.'),
  );
}

export const tableView = (name) => async (route) => {
  const { page, version, id } = route.query;
  const address = path`v1/tables/${name}`;
  const wantsReceipt = Boolean(version ?? id);
  const [item, reply, graph, trace] = await Promise.all([
    get(address),
    get(`${address}/commits`, { limit: commitsPerPage, page_token: page }),
    get('v1/graph', { table: name }),
    wantsReceipt && get(`${address}/trace`, { version, id }).catch(nullIfMissing),
  ]);
  const commits = table(
    [
      ['Commit', (commit) => commitLink(route, commit), 'lead'],
      ['Kind', (commit) => commit.operation ?? words(commit.event)],
      ['From', (commit) => muted(commit.source)],
      ['Went into', outcomeOf, 'prose'],
      ['Received', (commit) => ago(commit.received_at), 'number'],
    ],
    reply.commits,
    (commit) => `${commit.received_at} ${commit.version} ${commit.id}`,
  );
  return [
    heading({ above: html('a', { href: '#/tables' }, 'Tables'), title: item.name, state: item.state }),
    remarksOn(item).map((remark) => callout('warning', prose(remark))),
    wantsReceipt && receipt(route, trace),
    card(
      'Commits',
      null,
      reply.commits.length > 0 ? commits : empty('No commit is on record.'),
      pager(route, reply.next_page_token),
    ),
    graph.jobs.length > 0 && card('Upstream and downstream', null, graphDrawing(graph, { table: item.name })),
  ];
};
