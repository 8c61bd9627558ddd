// The graph of tables and jobs.

import { get } from './api.js';
import { html, patch, svg } from './dom.js';
import { layOut } from './layout.js';
import { searchBox } from './lists.js';
import { card, empty, heading, jobAddress, muted, standingOf, tableAddress, toneOf } from './parts.js';
import { amend } from './place.js';

const maxNodeWidth = 240;
const nodePadding = { table: 24, job: 40 };
const zoomStep = 1.25;
const [leastZoom, mostZoom] = [0.1, 2];
const ruler = document.createElement('canvas').getContext('2d');

let pointedAt = null; // The key of the node under the pointer, or with the focus.

// A long name loses its start, since a catalog and a schema are what names have in common.
function nodeOf(kind, name, tone, states) {
  ruler.font = `${kind === 'job' ? 600 : 400} 13px ${getComputedStyle(document.body).fontFamily}`;
  const suffix = kind === 'table' && tone ? ` (${tone})` : '';
  const widthOf = (text) => Math.ceil(ruler.measureText(text + suffix).width) + nodePadding[kind];
  const letters = [...name].slice(-100);
  let label = name;
  while (widthOf(label) > maxNodeWidth && letters.shift()) label = `…${letters.join('')}`;
  const title = tone ? `${name}: ${states.join(', ')}` : name;
  return { key: `${kind} ${name}`, kind, name, tone, title, label: label + suffix, width: widthOf(label) };
}

// The edges that lead to these nodes, and those that follow from them.
function pathsThrough(starts, edges) {
  const walk = (near, far) => {
    const reached = new Set(starts);
    for (const node of reached) edges.filter((edge) => edge[near] === node).forEach((edge) => reached.add(edge[far]));
    return edges.filter((edge) => reached.has(edge[near]));
  };
  return new Set([...walk('from', 'to'), ...walk('to', 'from')]);
}

function zoomButtons(zoom, width) {
  const button = (label, title, zoomOf) => {
    const onclick = () => amend({ zoom: Number(Math.min(mostZoom, Math.max(leastZoom, zoomOf())).toFixed(3)) });
    return html('button', { 'aria-label': title, title, onclick }, label);
  };
  const room = () => document.querySelector('.graph').clientWidth - 42; // Less its padding.
  return html(
    'div',
    { class: 'actions zoom' },
    muted(`${Math.round(zoom * 100)}%`),
    button('−', 'Zoom out', () => zoom / zoomStep),
    button('+', 'Zoom in', () => zoom * zoomStep),
    button('Fit', 'Fit the width', () => Math.min(1, room() / width)),
  );
}

function curve({ stops: [first, ...rest] }) {
  let { y } = first;
  let x = first.x + first.width;
  let line = `M${x} ${y}`;
  rest.forEach((stop, index) => {
    const middle = (x + stop.x) / 2;
    line += `C${middle} ${y} ${middle} ${stop.y} ${stop.x - 6} ${stop.y}`;
    ({ y } = stop);
    x = index < rest.length - 1 ? stop.x + stop.width : stop.x - 1;
    line += `H${x}`;
  });
  return `${line}m-4 -4l4 4l-4 4`;
}

// `focus` names the job or the table to mark, or has the `search` for those whose paths are to stand out.
export function graphDrawing(route, graph, focus) {
  const faults = new Map(Object.entries(graph.table_states));
  const tables = new Map(
    graph.tables.map((name) => [name, nodeOf('table', name, faults.get(name), [faults.get(name)])]),
  );
  const nodes = [...tables.values()];
  const edges = [];
  for (const job of graph.jobs) {
    const node = nodeOf('job', job.name, toneOf(job), standingOf(job));
    nodes.push(node);
    for (const name of job.watches) edges.push({ from: tables.get(name), to: node });
    for (const name of job.requires) edges.push({ from: tables.get(name), to: node, isRequired: true });
    for (const name of job.writes) edges.push({ from: node, to: tables.get(name) });
  }
  if (nodes.length === 0) return empty('The configuration has no jobs yet.');
  const { width, height } = layOut(nodes, edges);
  const zoom = Number(route.query.zoom) || 1;
  const found = nodes.filter(({ name }) => focus.search && name.toLowerCase().includes(focus.search));

  const pointAt = (key) => (event) => {
    pointedAt = key;
    const frame = event.target.closest('.graph');
    if (frame) queueMicrotask(() => patch(frame, [canvas()])); // A blur may come in the middle of a patch.
  };
  const box = (node, isOnPath) =>
    html(
      'a',
      {
        class: `node ${node.kind}${isOnPath ? ' on-path' : ''}`,
        'data-key': node.key,
        'data-state': node.tone,
        'aria-current': (focus[node.kind] === node.name || found.includes(node)) && 'true',
        'aria-label': node.title,
        href: (node.kind === 'job' ? jobAddress : tableAddress)(node.name),
        title: node.title,
        style: `left: ${node.x}px; top: ${node.y}px; width: ${node.width}px`,
        onpointerenter: pointAt(node.key),
        onfocus: pointAt(node.key),
        onpointerleave: pointAt(null),
        onblur: pointAt(null),
        onclick: pointAt(null),
      },
      node.label,
    );

  function canvas() {
    const pointed = nodes.filter(({ key }) => key === pointedAt);
    const starts = pointed.length > 0 ? pointed : found;
    const path = pathsThrough(starts, edges);
    const onPath = new Set([...starts, ...[...path].flatMap(({ from, to }) => [from, to])]);
    const line = (edge) =>
      svg('path', { d: curve(edge), class: path.has(edge) && 'on-path', 'data-required': edge.isRequired });
    return html(
      'div',
      { class: starts.length > 0 && 'has-path', style: `width: ${width}px; height: ${height}px; zoom: ${zoom}` },
      svg('svg', { width, height, 'aria-hidden': 'true' }, edges.map(line)),
      nodes.toSorted((a, b) => a.x - b.x || a.y - b.y).map((node) => box(node, onPath.has(node))),
    );
  }

  return [
    zoomButtons(zoom, width),
    html('div', { class: 'graph' }, canvas()),
    focus.search && found.length === 0 && html('p', { class: 'note' }, 'No name that is drawn here fits.'),
    graph.truncated &&
      html('p', { class: 'note' }, 'This is a part of the graph. Open a job or a table to see what surrounds it.'),
  ];
}

export const graphView = () => async (route) => [
  heading({ title: 'Graph', actions: searchBox(route, 'Show the path of…') }),
  muted('Data flows from left to right. A dashed line is a table that is only required. Point at a name for its path.'),
  card(null, null, graphDrawing(route, await get('v1/graph'), { search: route.query.search?.trim().toLowerCase() })),
];
