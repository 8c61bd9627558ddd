// Elements are built from values and never parsed from text, so names and logs cannot become markup.

const handlers = [
  'onclick',
  'oninput',
  'onchange',
  'onsubmit',
  'onkeydown',
  'onpointerenter',
  'onpointerleave',
  'onfocus',
  'onblur',
];

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (handlers.includes(name)) element[name] = value;
    else if (name === 'style')
      element.style.cssText = value; // The policy forbids the attribute.
    else if (value === true) element.setAttribute(name, '');
    else if (value !== false && value !== null && value !== undefined) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

// Children that are null, false or empty are left out.
export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

function patchText(shown, wanted) {
  if (shown.data === wanted.data) return;
  if (wanted.data.startsWith(shown.data)) shown.appendData(wanted.data.slice(shown.length));
  else shown.data = wanted.data;
}

function patchElement(shown, wanted) {
  for (const name of shown.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (shown.getAttribute(name) === value) continue;
    if (name === 'style') shown.style.cssText = value;
    else shown.setAttribute(name, value);
  }
  for (const name of handlers) shown[name] = wanted[name];
  if (wanted.matches('input[value]') && shown !== document.activeElement) shown.value = wanted.value;
  if (wanted.matches('[type=checkbox]')) shown.checked = wanted.checked;
  const follows = shown.matches('[data-follow]') && shown.scrollHeight - shown.scrollTop - shown.clientHeight < 8;
  patchChildren(shown, [...wanted.childNodes]);
  if (follows) shown.scrollTop = shown.scrollHeight;
}

const identityOf = (node) => `${node.nodeName} ${node.dataset?.key ?? ''}`;

function patchChildren(parent, wantedNodes) {
  const spare = new Map();
  for (const node of parent.childNodes) {
    if (!spare.has(identityOf(node))) spare.set(identityOf(node), []);
    spare.get(identityOf(node)).push(node);
  }
  const pairs = wantedNodes.map((wanted) => [spare.get(identityOf(wanted))?.shift(), wanted]);
  for (const node of [...spare.values()].flat()) node.remove();
  pairs.forEach(([shown, wanted], index) => {
    const node = shown ?? wanted;
    if (parent.childNodes[index] !== node) parent.insertBefore(node, parent.childNodes[index] ?? null);
    if (shown) (shown instanceof Text ? patchText : patchElement)(shown, wanted);
  });
}

// Makes `parent` hold `nodes`. It keeps the elements that are already there, told apart by their data-key, so that an
// update disturbs neither focus nor selection nor scrolling.
export function patch(parent, nodes) {
  const focused = document.activeElement;
  const following = new Set(parent.querySelectorAll('[data-follow]'));
  patchChildren(parent, nodes.flat(Infinity).filter(Boolean));
  if (focused !== document.activeElement && focused?.isConnected) focused.focus({ preventScroll: true });
  for (const element of parent.querySelectorAll('[data-follow]')) {
    if (following.has(element)) continue;
    const mark = element.querySelector('mark');
    element.scrollTop = mark ? mark.offsetTop - element.clientHeight / 2 : element.scrollHeight;
  }
}
