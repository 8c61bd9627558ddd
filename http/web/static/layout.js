// Lays a directed graph out in columns, from left to right.

const rowHeight = 46;
const columnGap = 44;
const sweeps = 4;

const mean = (numbers) => numbers.reduce((sum, number) => sum + number, 0) / numbers.length;

function assignColumns(nodes, edges) {
  const columnOf = (node) => {
    if (node.column === undefined) {
      node.column = 0; // Ends the walk, should it come round in a cycle.
      node.column = Math.max(0, ...edges.filter(({ to }) => to === node).map(({ from }) => columnOf(from) + 1));
    }
    return node.column;
  };
  nodes.forEach(columnOf);
  // A source stands just before its first reader.
  for (const node of nodes.filter(({ column }) => column === 0)) {
    const readers = edges.filter(({ from }) => from === node).map(({ to }) => to.column);
    if (readers.length > 0) node.column = Math.max(0, Math.min(...readers) - 1);
  }
}

// An edge takes a row of its own in each column that it crosses, so that it passes behind no node.
function routeEdges(edges, columns) {
  for (const edge of edges) {
    edge.stops = [edge.from];
    for (let column = edge.from.column + 1; column < edge.to.column; column++) {
      const stop = { column, width: 0, before: [], after: [] };
      columns[column].push(stop);
      edge.stops.push(stop);
    }
    edge.stops.push(edge.to);
    edge.stops.slice(1).forEach((stop, index) => {
      stop.before.push(edge.stops[index]);
      edge.stops[index].after.push(stop);
    });
  }
}

// Moves each node as near to the middle of its neighbours on one side as the others in its column allow.
function settle(column, side) {
  for (const node of column) node.wish = node[side].length > 0 ? mean(node[side].map(({ row }) => row)) : node.row;
  column.sort((a, b) => a.wish - b.wish);
  const runs = [];
  for (const node of column) {
    let run = { nodes: [node], top: node.wish };
    while (runs.length > 0 && runs.at(-1).top + runs.at(-1).nodes.length > run.top) {
      const nodes = [...runs.pop().nodes, ...run.nodes];
      run = { nodes, top: mean(nodes.map(({ wish }, index) => wish - index)) };
    }
    runs.push(run);
  }
  for (const { nodes, top } of runs)
    nodes.forEach((node, index) => {
      node.row = Math.round(top * 2) / 2 + index;
    });
}

// Nodes have a `width`, and edges a `from` and a `to`. Each node gains the `x` of its left side, the `y` of its middle
// and its column's width; each edge gains its `stops`, which have the same. Returns the size of the whole.
export function layOut(nodes, edges) {
  assignColumns(nodes, edges);
  const columns = Array.from({ length: Math.max(...nodes.map(({ column }) => column)) + 1 }, () => []);
  for (const node of nodes) columns[node.column].push(Object.assign(node, { before: [], after: [] }));
  routeEdges(edges, columns);

  for (const column of columns)
    column.forEach((node, index) => {
      node.row = index;
    });
  for (let sweep = 0; sweep < sweeps; sweep++) {
    for (const column of columns.toReversed()) settle(column, 'after');
    for (const column of columns) settle(column, 'before');
  }

  const rows = columns.flat().map(({ row }) => row);
  const top = Math.min(...rows);
  let x = 0;
  for (const column of columns) {
    const width = Math.max(0, ...column.map((node) => node.width));
    for (const node of column) Object.assign(node, { x, y: (node.row - top + 0.5) * rowHeight, width });
    x += width + columnGap;
  }
  return { width: x - columnGap, height: (Math.max(...rows) - top + 1) * rowHeight };
}
