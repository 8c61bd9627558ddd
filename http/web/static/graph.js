// The graph of tables and jobs.

import { get } from './api.js';
import { html, svg } from './dom.js';
import { layOut } from './layout.js';
import { card, empty, heading, jobAddress, muted, tableAddress } from './parts.js';

const maxNodeWidth = 240;
const nodePadding = { table: 24, job: 40 };
const ruler = document.createElement('canvas').getContext('2d');

function nodeOf(kind, name, state) {
  ruler.font = `${kind === 'job' ? 600 : 400} 13px ${getComputedStyle(document.body).fontFamily}`;
  return {
    kind,
    name,
    state,
    width: Math.min(maxNodeWidth, Math.ceil(ruler.measureText(name).width) + nodePadding[kind]),
  };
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

// `focus` names the job or the table to mark.
export function graphDrawing(graph, focus = {}) {
  const tables = new Map(graph.tables.map((name) => [name, nodeOf('table', name)]));
  const nodes = [...tables.values()];
  const edges = [];
  for (const job of graph.jobs) {
    const node = nodeOf('job', job.name, job.state);
    nodes.push(node);
    for (const name of job.watches) edges.push({ from: tables.get(name), to: node });
    for (const name of job.requires) edges.push({ from: tables.get(name), to: node, isRequired: true });
    for (const name of job.writes) edges.push({ from: node, to: tables.get(name) });
  }
  if (nodes.length === 0) return empty('The configuration has no jobs yet.');
  const { width, height } = layOut(nodes, edges);

  const box = (node) =>
    html(
      'a',
      {
        class: `node ${node.kind}`,
        'data-key': `${node.kind} ${node.name}`,
        'data-state': node.state,
        'aria-current': focus[node.kind] === node.name && 'true',
        href: (node.kind === 'job' ? jobAddress : tableAddress)(node.name),
        title: node.state ? `${node.name}: ${node.state}` : node.name,
        style: `left: ${node.x}px; top: ${node.y}px; width: ${node.width}px`,
      },
      node.name,
    );
  return [
    html(
      'div',
      { class: 'graph' },
      html(
        'div',
        { style: `width: ${width}px; height: ${height}px` },
        svg(
          'svg',
          { width, height, 'aria-hidden': 'true' },
          edges.map((edge) => svg('path', { d: curve(edge), class: edge.isRequired && 'required' })),
        ),
        nodes.toSorted((a, b) => a.x - b.x || a.y - b.y).map(box),
      ),
    ),
    graph.truncated &&
      html('p', { class: 'note' }, 'This is a part of the graph. Open a job or a table to see what surrounds it.'),
  ];
}

export const graphView = () => async () => [
  heading({
    title: 'Graph',
    actions: muted('Data flows from left to right. A dashed line is a table that is only required.'),
  }),
  card(null, null, graphDrawing(await get('v1/graph'))),
];
