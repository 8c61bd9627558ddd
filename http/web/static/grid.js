// Partitions as rows of cells.

import { html } from './dom.js';
import { words } from './format.js';
import { muted } from './parts.js';

const absences = { missing: 'never seen', before: 'before the first', future: 'yet to come' };

export const stateText = (state) => absences[state] ?? words(state);

// A later change or a rerun must not hide that the last word on it was a failure.
export const hidesFailure = (item) => item.has_failed && item.state !== 'failed';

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

// A row has a `title` and `cells`. `marked` holds the names that a backfill would run.
export function grid(rows, { chosen, marked, onChoose }) {
  const names = rows.flatMap((row) => row.cells.map((item) => item.partition));
  const tabStop = names.includes(chosen) ? chosen : names[0];

  function cell(item) {
    const { partition: name, state, revision } = item;
    const remarks = [stateText(state), hidesFailure(item) && 'has failed', revision > 1 && `revision ${revision}`];
    const title = `${name}: ${remarks.filter(Boolean).join(', ')}`;
    return html(
      'button',
      {
        class: 'cell',
        'data-key': name,
        'data-state': state,
        'data-skipped': item.skipped_changes > 0,
        'data-failed': hidesFailure(item),
        'aria-pressed': String(marked.has(name)),
        'aria-current': name === chosen && 'true',
        'aria-label': title,
        title,
        tabindex: name === tabStop ? 0 : -1,
        onclick: (event) => onChoose(name, event.shiftKey),
      },
      item.label ?? name,
      revision > 1 && html('sup', {}, revision),
    );
  }

  function row({ title, cells }) {
    const isDated = cells[0]?.label !== undefined;
    const series = isDated ? Object.values(cells[0].dimensions) : [];
    return html(
      'div',
      { class: 'grid-row', 'data-key': [title, ...series].join(' ') },
      title && muted(title, series.length > 0 && [' ', html('strong', {}, series.join(', '))]),
      html('div', { class: isDated ? 'cells dated' : 'cells' }, cells.map(cell)),
    );
  }

  return html(
    'div',
    { class: 'grid', role: 'group', 'aria-label': 'Partitions', onkeydown: moveInGrid },
    rows.map(row),
  );
}
