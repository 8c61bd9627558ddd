// A job's partitions as a grid, in which a range is chosen and backfilled.

import { actionButton, confirmed, refresh } from './actions.js';
import { get, nullIfMissing, path, post } from './api.js';
import { html } from './dom.js';
import { count, words } from './format.js';
import { badge, card, changed, empty, muted, pager, runLink } from './parts.js';

const pageSize = 366;

const twoDigits = (first, length) => Array.from({ length }, (_, index) => String(first + index).padStart(2, '0'));
const daysIn = (month) => new Date(Date.UTC(Number(month.slice(0, 4)), Number(month.slice(5)), 0)).getUTCDate();

// A row holds the hours of a day, the days of a month or the months of a year.
const calendars = [
  { form: /^\d{4}-\d\d-\d\dT\d\d$/, slots: (day) => twoDigits(0, 24).map((hour) => `${day}T${hour}`) },
  { form: /^\d{4}-\d\d-\d\d$/, slots: (month) => twoDigits(1, daysIn(month)).map((day) => `${month}-${day}`) },
  { form: /^\d{4}-\d\d$/, slots: (year) => twoDigits(1, 12).map((month) => `${year}-${month}`) },
];

// A row for each value of the dimensions, whose cells show the rest of their names.
function rowsByDimensions(partitions) {
  const rows = new Map();
  for (const { partition, dimensions } of partitions.toReversed()) {
    const title = Object.values(dimensions).join(', ');
    if (!rows.has(title)) rows.set(title, { title, names: [], labels: [] });
    const times = partition.split('/').filter((part) => !Object.hasOwn(dimensions, part.split('=')[0]));
    rows.get(title).names.push(partition);
    rows.get(title).labels.push(times.map((part) => part.split('=').at(-1)).join('-'));
  }
  return [...rows.values()];
}

// The daemon lists only partitions that it has seen, and the gaps between them are what a backfill is for.
function rowsOf(partitions, { hasOlder, hasNewer }) {
  if (partitions.some((item) => Object.keys(item.dimensions).length > 0)) return rowsByDimensions(partitions);
  const names = partitions.map((item) => item.partition);
  const calendar = calendars.find(({ form }) => partitions.every((item) => item.window && form.test(item.partition)));
  if (!calendar) return [{ title: '', names: names.toSorted() }];
  const isOnPage = (name) => !(hasOlder && name < names.at(-1)) && !(hasNewer && name > names[0]);
  return [...new Set(names.map((name) => name.slice(0, -3)))].map((title) => ({
    title,
    names: calendar.slots(title).filter(isOnPage),
  }));
}

function moveInGrid(event) {
  const cells = [...event.currentTarget.querySelectorAll('.cell')];
  const row = event.target.closest('.grid-row');
  const column = [...row.querySelectorAll('.cell')].indexOf(event.target);
  const inRow = (other) => other && [...other.querySelectorAll('.cell')].slice(0, column + 1).at(-1);
  const next = {
    ArrowLeft: cells[cells.indexOf(event.target) - 1],
    ArrowRight: cells[cells.indexOf(event.target) + 1],
    ArrowUp: inRow(row.previousElementSibling),
    ArrowDown: inRow(row.nextElementSibling),
  }[event.key];
  if (!next) return;
  event.preventDefault();
  next.focus();
}

const stateText = (item) => (item ? words(item.state) : 'never seen');

function details(name, item) {
  return [
    html('strong', {}, name),
    badge(item?.state ?? 'unseen', stateText(item)),
    item?.revision > 0 && muted(`revision ${item.revision}`),
    item?.skipped_changes > 0 && muted(`${count(item.skipped_changes, 'late change')} skipped`),
    item?.run && runLink(item.run),
  ];
}

// The one that the address names, if any.
const chosenBackfill = ({ query }) => query.backfill && get(path`v1/backfills/${query.backfill}`).catch(nullIfMissing);

function progress(backfill, noun) {
  const cancel = async () => {
    if (await confirmed('Cancel this backfill?', 'Its queued and running runs are cancelled.', 'Cancel backfill')) {
      await post(path`v1/backfills/${backfill.id}/cancel`);
    }
  };
  const shares = Object.entries(backfill.counts).filter(([, number]) => number > 0);
  return html(
    'div',
    { class: 'backfill', 'data-key': 'progress' },
    html('strong', {}, `Backfill of ${count(backfill.total, noun)}${backfill.done ? ' has ended' : ''}`),
    shares.map(([state, number]) => badge(state, `${number} ${state}`)),
    backfill.held > 0 && muted(`${backfill.held} waiting for inputs`),
    !backfill.done && actionButton('Cancel backfill', cancel),
  );
}

// A job without partitions has no grid, but a backfill of its ticks has progress to show.
export async function tickBackfillCard(route) {
  const backfill = await chosenBackfill(route);
  return backfill && card('Ticks', null, progress(backfill, 'tick'));
}

export function partitionsCard(job) {
  const range = { from: '', to: '', force: false };
  let anchor = null; // The first end of a range whose second is yet to be chosen.
  let chosen = null;

  function choose(name) {
    [range.from, range.to] = [anchor ?? name, name].sort();
    anchor = anchor === null ? name : null;
    chosen = name;
    refresh();
  }

  function cell(name, item, label, isTabStop) {
    const revision = item?.revision > 1 ? item.revision : null;
    const title = `${name}: ${stateText(item)}${revision ? `, revision ${revision}` : ''}`;
    return html(
      'button',
      {
        class: item?.skipped_changes > 0 ? 'cell skipped' : 'cell',
        'data-key': name,
        'data-state': item?.state ?? 'unseen',
        'aria-pressed': String(range.from !== '' && range.from <= name && name <= range.to),
        'aria-label': title,
        title,
        tabindex: isTabStop ? 0 : -1,
        onclick: () => choose(name),
      },
      label,
      revision && html('sup', {}, revision),
    );
  }

  async function backfill(route) {
    if (!range.from || !range.to) throw new Error('Choose the first and the last partition.');
    const address = path`v1/jobs/${job}/runs`;
    const request = { partitions: { from: range.from, to: range.to }, force: range.force, list_runs: false };
    const { total, held } = await post(address, { ...request, dry_run: true });
    const detail = [
      `${job} runs once for each partition from ${range.from} to ${range.to}. Live runs go first.`,
      held > 0 && ` ${count(held, 'run')} will wait for missing inputs.`,
    ];
    if (!(await confirmed(`Backfill ${count(total, 'partition')}?`, detail, 'Start backfill'))) return;
    const { id } = await post(address, request);
    range.from = range.to = '';
    anchor = chosen = null;
    history.replaceState(null, '', changed(route, { backfill: id }));
  }

  function form(route) {
    const field = (label, end) =>
      html(
        'label',
        {},
        label,
        html('input', {
          name: end,
          value: range[end],
          size: 13,
          oninput: ({ target }) => {
            range[end] = target.value.trim();
          },
          onchange: refresh,
        }),
      );
    const force = html('input', {
      type: 'checkbox',
      onchange: ({ target }) => {
        range.force = target.checked;
      },
    });
    return html(
      'div',
      { class: 'backfill', 'data-key': 'form' },
      field('From', 'from'),
      field('To', 'to'),
      html('label', {}, force, 'Even if inputs are missing'),
      actionButton('Backfill…', () => backfill(route)),
    );
  }

  function grid(rows, byName) {
    const tabStop = rows.some((row) => row.names.includes(chosen)) ? chosen : rows[0].names[0];
    return html(
      'div',
      { class: 'grid', role: 'group', 'aria-label': 'Partitions', onkeydown: moveInGrid },
      rows.map(({ title, names, labels }) =>
        html(
          'div',
          { class: 'grid-row', 'data-key': title },
          title && muted(title),
          html(
            'div',
            { class: title && !labels ? 'cells dated' : 'cells' },
            names.map((name, place) =>
              cell(name, byName.get(name), labels?.[place] ?? (title ? name.slice(-2) : name), name === tabStop),
            ),
          ),
        ),
      ),
    );
  }

  return async (route) => {
    const [{ partitions, next_page_token: older }, started] = await Promise.all([
      get(path`v1/jobs/${job}/partitions`, { limit: pageSize, page_token: route.query.page }),
      chosenBackfill(route),
    ]);
    const byName = new Map(partitions.map((item) => [item.partition, item]));
    const states = [...new Set(partitions.map((item) => item.state))].sort();
    const hint = 'Choose one partition, then another, to mark a range. A raised number is the revision.';
    return card(
      'Partitions',
      html(
        'div',
        { class: 'legend' },
        states.map((state) => badge(state)),
      ),
      partitions.length === 0
        ? empty('No partition has been seen yet.')
        : [
            grid(rowsOf(partitions, { hasOlder: older, hasNewer: route.query.page }), byName),
            html('p', { class: 'chosen' }, chosen === null ? muted(hint) : details(chosen, byName.get(chosen))),
          ],
      pager(route, older),
      form(route),
      started && progress(started, 'partition'),
    );
  };
}
