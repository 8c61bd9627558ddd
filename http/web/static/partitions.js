// A job's partitions: their calendar or list, and the one that is being looked at.

import { mayOperate } from './actions.js';
import { get, path } from './api.js';
import { backfillForm } from './backfills.js';
import { html } from './dom.js';
import { count } from './format.js';
import { grid, hidesFailure, stateText } from './grid.js';
import { pageLinks, pager, searchBox } from './lists.js';
import { badge, card, empty, muted, prose, runLink } from './parts.js';
import { amend, changed, pageToken } from './place.js';

const pageSize = 366;

// With Shift, it is the other end of a range.
function choose(route, items, name, isRangeEnd) {
  const ends = items.filter((item) => [route.query.cell, name].includes(item.partition));
  if (!isRangeEnd || !mayOperate()) return amend({ cell: name });
  ends.sort((a, b) => Date.parse(a.window?.start) - Date.parse(b.window?.start));
  return amend({ from: ends[0].partition, to: ends.at(-1).partition });
}

function localStart({ window }, zone) {
  const format = { timeZone: zone, dateStyle: 'medium', timeStyle: 'short', hourCycle: 'h23' };
  return `${new Date(window.start).toLocaleString(undefined, format)} in ${zone}`;
}

async function details(route, job, item, { period, zone }) {
  if (!item) return muted('Choose a partition to see how it stands. A raised number is its revision.');
  const { partition: name, state } = item;
  const wait =
    ['waiting', 'queued'].includes(state) && (await get(path`v1/jobs/${job.name}/wait`, { partition: name }));
  const end = (label, changes) => html('button', { class: 'quiet', onclick: () => amend(changes) }, label);
  return [
    html('strong', {}, name),
    period === 'hour' && item.window && muted(localStart(item, zone)),
    badge(state, stateText(state)),
    hidesFailure(item) && badge('failed', 'has failed'),
    item.revision > 0 && muted(`revision ${item.revision}`),
    item.skipped_changes > 0 && muted(`${count(item.skipped_changes, 'late change')} skipped`),
    item.run && runLink(item.run),
    mayOperate() && [
      end('Range from here', { from: name, to: route.query.to ?? name }),
      end('Range to here', { from: route.query.from ?? name, to: name }),
    ],
    wait.why && html('span', { class: 'why' }, prose(wait.why)),
  ];
}

function calendarPager(route, calendar) {
  const link = (until, text) => html('a', { class: 'button', 'data-key': text, href: changed(route, { until }) }, text);
  const { earlier, later, newest_seen: newest } = calendar;
  const showsNewest = calendar.rows.some((row) => row.cells.some((item) => item.window.start === newest));
  const date = html('input', {
    type: 'date',
    'aria-label': 'Go to a date',
    min: '1970-01-02',
    value: route.query.until?.length === 10 ? route.query.until : '',
    onchange: ({ target }) => (target.validity.valid ? amend({ until: target.value }) : undefined),
  });
  return pageLinks(
    (earlier || later) && date,
    newest && !showsNewest && link(newest, 'Newest seen'),
    earlier && link(earlier, 'Earlier'),
    later && [link(later, 'Later'), link(null, 'Today')],
  );
}

// The rows to draw, and what goes below them.
async function pageOf(route, job) {
  const { until, search } = route.query;
  const calendar = await get(path`v1/jobs/${job.name}/calendar`, { until, search });
  if (calendar.period === null) {
    const list = await get(path`v1/jobs/${job.name}/partitions`, { limit: pageSize, page_token: pageToken(route) });
    return { rows: [{ title: '', cells: list.partitions.toReversed() }], below: pager(route, list.next_page_token) };
  }
  const { series_left_out: series, others_left_out: others } = calendar;
  const note = (text) => html('p', { class: 'note' }, text);
  return {
    period: calendar.period,
    zone: calendar.time_zone,
    rows: [...calendar.rows, { title: 'Others', cells: calendar.others }],
    below: [
      series > 0 && note(`Not drawn: ${count(series, 'more value')} of ${job.dimensions.join(', ')}. Search for one.`),
      others > 0 && note(prose(`Not drawn: ${count(others, 'other partition')}. \`tablecue partitions\` lists all.`)),
      calendarPager(route, calendar),
    ],
  };
}

export function partitionsCard() {
  const formFor = backfillForm();

  return async (route, job) => {
    const [{ period, zone, rows, below }, { form, marked }] = await Promise.all([
      pageOf(route, job),
      formFor(route, job),
    ]);
    const items = rows.flatMap((row) => row.cells);
    const states = [...new Set(items.map((item) => item.state))].sort();
    const chosen = items.find((item) => item.partition === route.query.cell);
    const onChoose = (name, isRangeEnd) => choose(route, items, name, isRangeEnd);
    return card(
      'Partitions',
      html(
        'div',
        { class: 'legend' },
        period && muted(`By ${period}, in ${zone}`),
        states.map((state) => badge(state, stateText(state))),
        period && job.dimensions.length > 0 && searchBox(route, `Search ${job.dimensions.join(', ')}`),
      ),
      items.length === 0
        ? empty(route.query.search ? 'No value fits.' : 'No partition has been seen yet.')
        : [
            grid(
              rows.filter((row) => row.cells.length > 0),
              { chosen: chosen?.partition, marked, onChoose },
            ),
            html('p', { class: 'chosen' }, await details(route, job, chosen, { period, zone })),
          ],
      below,
      form,
    );
  };
}
